"""`hilum train --recipe diagnosis`, whole, beside a plain GridSearchCV over the same pipelines and folds.

python -m benchmarks.modelling_speed TABLE LABEL
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from sklearn.model_selection import GridSearchCV

from hilum.modelling import load_recipe, splits
from hilum.modelling.candidates import Builder
from hilum.modelling.search import grid
from hilum.modelling.training_data import load_training_data


def hilum(table, label, *options):
    with tempfile.TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "hilum.cli",
            "train",
            table,
            "--label",
            label,
            "--out",
            out,
            *options,
        ]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start, json.loads(Path(out, "metrics.json").read_text())["model"]


def grid_search(table, label):
    """Only the search: no refit, test or report."""
    plan = load_recipe("diagnosis")
    data, features = load_training_data([table], plan, label=label)
    rows = splits.hold_out(data.y, data.patients, plan.validation.test_share, 0).train
    x, y = data.x[rows], data.y[rows]
    candidates = list(grid(plan.search, features.sets, "none", [None]))
    pipelines = [Builder(plan, 0).pipeline(each, y) for each in candidates]
    choices = [{step: [each[step]] for step in ("select", "classify")} for each in pipelines]
    folds = splits.folds(y, data.patients[rows], plan.search.folds, 1, 0)
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    search = GridSearchCV(pipelines[0], choices, scoring="roc_auc", cv=folds, n_jobs=-1, refit=False).fit(
        x, y
    )
    return time.perf_counter() - start, f"{len(choices)} candidates; best {candidates[search.best_index_]}"


def main(table, label):
    runs = {
        "hilum train --quick": lambda: hilum(table, label, "--quick"),
        "hilum train": lambda: hilum(table, label),
        "GridSearchCV": lambda: grid_search(table, label),
    }
    seconds = {}
    for name, run in runs.items():
        seconds[name], winner = run()
        print(f"{name:<20}{seconds[name]:7.0f} s   {winner}", flush=True)
    print(f"Hilum is {seconds['GridSearchCV'] / seconds['hilum train']:.1f} times as fast.")


if __name__ == "__main__":
    main(*sys.argv[1:])
