"""Each recipe in full on public tables, beside plain baselines that see the same training and test rows.

python -m benchmarks.modelling TABLES OUT [NAME...]
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hilum.modelling import load_recipe, splits, train
from hilum.modelling.candidates import quietly
from hilum.modelling.statistics import delong, paired_p
from hilum.modelling.training_data import load_training_data
from hilum.sheets.table import read_table

RECIPES = ("diagnosis", "covid-vs-cap", "corads", "severity")
ICTCF, CLINICAL = "ictcf/radiomics.csv.gz", "ictcf/clinical.csv.gz"
GRADES = ["control", "mild", "regular", "severe", "critical"]
RUNS = {
    "covid-vs-cap": ("covid-vs-cap", [ICTCF], {"label": "covid", "where": ["morbidity!=control"]}),
    "corads": ("corads", [ICTCF], {"label": "morbidity", "order": GRADES, "site": "hospital"}),
    "severity-ictcf": ("severity", [ICTCF, CLINICAL], {"label": "severe"}),
    "severity-chassagnon": ("severity", ["chassagnon2021/features.csv.gz"], {"label": "severe"}),
    "diagnosis": ("diagnosis", [ICTCF], {"label": "covid", "site": "hospital"}),
    **{f"ahn-{name}": (name, ["radmlbench/Ahn2021.csv.gz"], {"label": "target"}) for name in RECIPES},
    **{f"shuffled-{name}": (name, ["radmlbench/Song2020.csv.gz"], {"label": "target"}) for name in RECIPES},
}
BASELINES = {
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "forest": lambda: RandomForestClassifier(200, random_state=0, n_jobs=-1),
}


def shuffled(path, label):
    table = {column.name: column.numbers for column in read_table(path).columns}
    return table | {label: np.random.default_rng(0).permutation(table[label])}


def baselines(data, sets, plan, out):
    """The AUC of each on each set of features, and DeLong's p against Hilum's winner."""
    if plan.folds:
        parts = splits.folds(data.y, data.patients, plan.folds, 1, 0)
    else:
        parts = [splits.hold_out(data.y, data.patients, plan.test_share, 0)]
    rows = np.sort(np.concatenate([part.test for part in parts]))
    answers, target = read_table(out / "predictions.csv"), data.target
    assert answers["id"].texts == [data.ids[row] for row in rows]

    def auc(probabilities):
        return delong(target.truths(data.y[rows]), target.scores(probabilities), data.patients[rows])

    winner = auc(np.column_stack([answers[f"probability {name}"].numbers for name in target.classes]))
    for features, columns in sets.items():
        for name, build in BASELINES.items():
            x, found = data.x[:, columns], np.zeros((len(data.y), len(target.classes)))
            for known, unseen in parts:
                with quietly():
                    model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), build())
                    found[unseen] = model.fit(x[known], data.y[known]).predict_proba(x[unseen])
            plain = auc(found[rows])
            yield (
                f"{features}, {name}",
                {"auc": round(plain.value, 3), "p": round(paired_p(winner, plain), 3)},
            )


def brief(figures):
    return {key: figures.get(key) for key in ("n", "auc", "auc_low", "auc_high")}


def main(folder, out, *names):
    for name in names or RUNS:
        recipe, files, options = RUNS[name]
        tables = [Path(folder, each) for each in files]
        if name.startswith("shuffled"):
            tables = [shuffled(tables[0], options["label"])]
        start = time.perf_counter()
        metrics = train(*tables, recipe=recipe, out=Path(out, name), **options)
        seconds, plan = round(time.perf_counter() - start), load_recipe(recipe)
        data, features = load_training_data(tables, plan, **options)
        summary = {
            "run": name,
            "seconds": seconds,
            "model": metrics["model"],
            "test": brief(metrics["test"]),
            **{
                key: {each: brief(found) for each, found in metrics[key].items()} for key in ("sets", "sites")
            },
            "baselines": dict(baselines(data, features.sets, plan.validation, Path(out, name))),
        }
        print(json.dumps(summary), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
