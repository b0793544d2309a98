"""`train` and `evaluate`: from tables to the files in a folder."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hilum import about
from hilum.analysis.extraction import Provenance
from hilum.bundles.bundle import About, Bundle, load_bundle
from hilum.bundles.model import Model, fingerprints
from hilum.bundles.target import Target
from hilum.modelling import splits
from hilum.modelling.candidates import Builder
from hilum.modelling.card import write_card
from hilum.modelling.columns import CLINICAL, kind_of
from hilum.modelling.conditions import parse_conditions
from hilum.modelling.dataset import Dataset, Roles
from hilum.modelling.features import choose_features
from hilum.modelling.freezing import freeze
from hilum.modelling.joining import join_tables
from hilum.modelling.labels import define_target, key_of, listed
from hilum.modelling.metrics import Predictions
from hilum.modelling.outcome import Outcome
from hilum.modelling.recipe import Recipe, load_recipe
from hilum.modelling.report.page import write_report
from hilum.modelling.search import Progress
from hilum.modelling.univariate import Alone, each_alone
from hilum.modelling.validation import Site, Validation

MIN_PATIENTS = 6  # in each class: two to test, and four to choose and fit with
BUNDLE = "model.hilum"

type Source = str | os.PathLike[str]


def train(
    *tables: Any,
    label: str,
    out: Source,
    recipe: Source | Recipe = "diagnosis",
    id: str | None = None,
    site: str | None = None,
    patient: str | None = None,
    readers: Sequence[str] = (),
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    where: Sequence[str] = (),
    positive: Sequence[str] = (),
    order: Sequence[str] = (),
    balance: bool = False,
    quick: bool = False,
    seed: int = 0,
    jobs: int = -1,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """As `hilum train`. Tables are files or data frames. Returns the contents of metrics.json."""
    plan = load_recipe(recipe).quickened() if quick else load_recipe(recipe)
    drop, keep, readers, positive, order = map(_several, (drop, keep, readers, positive, order))
    table, ids, notes = join_tables(tables, label, id, parse_conditions(_several(where)), drop)
    target = define_target(table[label], positive, order, plan.ordinal)
    data = Dataset(table, ids, Roles(label, site, patient, readers), target, notes=notes)
    data.keep_rows(data.y != -1, "have no label")
    data.keep_rows(data.y >= 0, "have a label that is not in --order")
    if balance:
        data.keep_rows(splits.balanced(data.y, seed), "were more than the smallest class has")
    _check_classes(target, data.y)
    data.names, sets, unused = choose_features(data, plan.sets, drop, keep)
    _check_classes(target, splits.patient_classes(data.y, data.patients)[1])
    if data.sites is not None and len(set(data.sites)) < 2:
        raise ValueError(f"--site needs two sites or more, and {site} has only {data.sites[0]}.")
    flagged = _flagged(plan, target)
    Path(out).mkdir(parents=True, exist_ok=True)

    validation = Validation(data, sets, Builder(plan, seed), jobs, progress)
    trials, sites = validation.trials(), list(validation.sites())
    first, predictions = trials[0], Predictions.pooled([trial.predictions for trial in trials])
    if len(trials) == 1:
        search, model = first.search, first.model
        protocol = f"Tested on {len(first.split.test)} held-out rows, after training on {len(search.y)}."
    else:
        search = validation.search("All patients", np.arange(len(data.y)))
        model = freeze(search, data.names)
        protocol = (
            f"Tested on {len(data.y)} rows by {len(trials)}-fold cross-validation of the whole search. "
            "The saved model is that search's winner on all rows, so these figures are an estimate for it."
        )
    provenance, rows = _provenance(data, model), first.split.train
    outcome = Outcome(
        data=data,
        model=model,
        method=str(search.winner),
        protocol=protocol,
        predictions=predictions,
        abstentions=sum(trial.abstentions for trial in trials),
        sites=sites,
        training=each_alone(data.x[rows], data.y[rows], target, data.names),
        apart=first.split.test,
        servable=provenance is not None,
        bootstraps=plan.validation.bootstraps,
        seed=seed,
        trials=trials,
        search=search,
        unused=unused,
    )
    facts = About(
        hilum=about.VERSION,
        method=outcome.method,
        validation=_summary(outcome),
        patients=len(set(data.patients if len(trials) > 1 else data.patients[rows])),
        flagged=flagged,
        provenance=provenance,
        recipe=plan.model_dump(mode="json", by_alias=True, exclude={"extract"}) | {"seed": seed},
        univariate={
            name: [
                tuple(None if math.isnan(value) else value for value in each)
                for each in outcome.training[name]
            ]
            for name in model.features
        },
    )
    bundle = Bundle(model, facts, write_card(outcome, facts))
    bundle.save(Path(out, BUNDLE))
    return _write(outcome, bundle, Path(out))


def evaluate(
    bundle: Source | Bundle,
    *tables: Any,
    out: Source,
    label: str | None = None,
    id: str | None = None,
    site: str | None = None,
    patient: str | None = None,
    readers: Sequence[str] = (),
    where: Sequence[str] = (),
    seed: int = 0,
) -> dict[str, Any]:
    """As `hilum evaluate`. Nothing is fitted, and rows that the model was trained on are left out."""
    bundle = bundle if isinstance(bundle, Bundle) else load_bundle(bundle)
    model, facts, target = bundle.model, bundle.about, bundle.model.target
    if Path(out, BUNDLE).exists():
        raise ValueError(f"{out} holds a model and its own report. Choose another folder for --out.")
    label = label or target.column
    table, ids, notes = join_tables(tables, label, id, parse_conditions(_several(where)), ())
    data = Dataset(
        table, ids, Roles(label, site, patient, _several(readers)), target, list(model.inputs), notes
    )
    data.keep_rows(data.y != -1, "have no label")
    if (data.y < 0).any():
        strange = listed(np.array(data.table[label].texts)[data.y < 0].tolist())
        raise ValueError(
            f"The model knows {', '.join(target.classes)}, but not {strange}. Leave them out with --where."
        )
    _check_comparable(facts.provenance, data)
    if len(model.seen):
        trained = data.patients[np.isin(fingerprints(data.x), model.seen)]
        data.keep_rows(~np.isin(data.patients, trained), "are of patients that the model was trained on")
    else:
        notes.append(
            "The model has too few features to recognise its training patients. Make sure that none is here."
        )
    if len(set(data.y)) < 2:
        raise ValueError(f"The label has only one class here, {target.classes[data.y[0]]}: a test needs two.")

    every, probabilities = np.arange(len(data.y)), model.probabilities(data.x)
    by_site = splits.by_site(data.sites, data.patients) if data.sites is not None else ()
    outcome = Outcome(
        data=data,
        model=model,
        method=facts.method,
        protocol=f"Tested on {len(every)} new rows, after training on {facts.patients} other patients.",
        predictions=Predictions.of(target, every, probabilities, model.thresholds),
        abstentions=sum(map(bool, model.objections(data.x))),
        sites=[
            Site(name, rows, Predictions.of(target, rows, probabilities[rows], model.thresholds))
            for name, (_, rows) in by_site
        ],
        training={
            name: [Alone(*np.array(each, np.float64).tolist()) for each in endpoints]
            for name, endpoints in facts.univariate.items()
        },
        apart=every,
        servable=facts.provenance is not None,
        bootstraps=facts.recipe["validate"]["bootstraps"],
        seed=seed,
    )
    return _write(outcome, bundle, Path(out))


def _several(values: Sequence[object] | str | int) -> list[str]:
    return list(map(str, [values] if isinstance(values, str | int) else values))


def _check_classes(target: Target, classes: np.typing.NDArray[np.int64]) -> None:
    counts = np.bincount(classes, minlength=len(target.classes))
    if counts.min() < MIN_PATIENTS:
        each = ", ".join(f"{count} with {name}" for name, count in zip(target.classes, counts, strict=True))
        raise ValueError(
            f"Too few cases: each class of {target.column} needs {MIN_PATIENTS} patients, "
            f"and there are {each}."
        )


def _flagged(plan: Recipe, target: Target) -> tuple[str, ...]:
    """By default the positive class, or the upper half of the grades."""
    if plan.flag is None:
        return () if target.kind == "multiclass" else target.classes[(len(target.classes) + 1) // 2 :]
    names = {key: name for name, keys in zip(target.classes, target.members, strict=True) for key in keys}
    if strange := [each for each in plan.flag if key_of(each) not in names]:
        raise ValueError(f"The recipe flags {strange[0]!r}, but the classes are {', '.join(target.classes)}.")
    return tuple(dict.fromkeys(names[key_of(each)] for each in plan.flag))


def _provenance(data: Dataset, model: Model) -> Provenance | None:
    """None if any image feature of the model came from elsewhere."""
    found = data.provenance
    return (
        found
        if found and all(kind_of(each) == CLINICAL or found.extraction.makes(each) for each in model.inputs)
        else None
    )


def _check_comparable(trained: Provenance | None, data: Dataset) -> None:
    if trained and not data.provenance:
        raise ValueError(
            "The model was trained on a table from hilum extract, and this table is not from there."
        )
    if trained and data.provenance and (difference := data.provenance.difference(trained)):
        raise ValueError(
            f"This table was extracted with {difference} as the model's was. Extract it with --like BUNDLE."
        )
    if not trained:
        data.notes.append(
            "Hilum cannot check that these features were computed as the training features were."
        )


def _summary(outcome: Outcome) -> str:
    auc = outcome.test.overall["auc"]
    return f"AUC {auc.value:.2f} ({auc.low:.2f}-{auc.high:.2f}) in {len(outcome.predictions.rows)} test cases"


def _write(outcome: Outcome, bundle: Bundle, out: Path) -> dict[str, Any]:
    write_report(outcome, bundle, out)
    metrics = outcome.metrics()
    (out / "metrics.json").write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n", "utf-8")
    return metrics
