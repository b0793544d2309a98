"""`train`: from tables to a tested model and its report."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hilum import about
from hilum.analysis.extraction import Provenance
from hilum.bundles.bundle import FILE_NAME, About, Bundle
from hilum.bundles.model import Model
from hilum.bundles.target import Target
from hilum.modelling.candidates import Builder
from hilum.modelling.card import write_card
from hilum.modelling.columns import CLINICAL, kind_of
from hilum.modelling.dataset import Dataset
from hilum.modelling.freezing import freeze
from hilum.modelling.labels import keyer
from hilum.modelling.metrics import Predictions
from hilum.modelling.outcome import Outcome
from hilum.modelling.recipe import Recipe, load_recipe
from hilum.modelling.report.page import write_report
from hilum.modelling.search import Progress
from hilum.modelling.training_data import load_training_data
from hilum.modelling.univariate import each_alone
from hilum.modelling.validation import Validation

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
    data, features = load_training_data(
        tables, plan, label=label, id=id, site=site, patient=patient, readers=readers, drop=drop, keep=keep,
        where=where, positive=positive, order=order, balance=balance, seed=seed,
    )  # fmt: skip
    target = data.target
    flagged = _flagged(plan, target)
    Path(out).mkdir(parents=True, exist_ok=True)

    validation = Validation(data, features.sets, Builder(plan, seed), jobs, progress)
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
            "The saved model is that search's winner on all rows, so these figures are an estimate for it. "
            "Pooling the folds lowers the AUC a little, by about 0.02 with 100 patients."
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
        unused=features.unused,
    )
    facts = About(
        hilum=about.VERSION,
        method=outcome.method,
        validation=_summary(outcome),
        patients=len(set(data.patients if len(trials) > 1 else data.patients[rows])),
        flagged=flagged,
        provenance=provenance,
        clinical=data.clinical_sources(model.inputs),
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
    bundle.save(Path(out, FILE_NAME))
    return write_report(outcome, bundle, Path(out))


def _flagged(plan: Recipe, target: Target) -> tuple[str, ...]:
    """By default the positive class, or the upper half of the grades."""
    if plan.flag is None:
        return () if target.kind == "multiclass" else target.classes[(len(target.classes) + 1) // 2 :]
    key_of = keyer(key for keys in target.members for key in keys)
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


def _summary(outcome: Outcome) -> str:
    auc, sites = outcome.test.overall["auc"], [each.value for each in outcome.site_aucs.values()]
    text = f"AUC {auc.value:.2f} ({auc.low:.2f}-{auc.high:.2f}) in {len(outcome.predictions.rows)} test cases"
    return f"{text}, and {min(sites):.2f} to {max(sites):.2f} at left-out sites" if sites else text
