"""`evaluate`: a saved model on new patients."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hilum.analysis.extraction import Provenance
from hilum.bundles.bundle import FILE_NAME, Bundle, load_bundle
from hilum.modelling import splits
from hilum.modelling.conditions import as_list, parse_conditions
from hilum.modelling.dataset import Dataset, Roles
from hilum.modelling.joining import join_tables
from hilum.modelling.labels import listed
from hilum.modelling.metrics import Predictions
from hilum.modelling.outcome import Outcome
from hilum.modelling.report.page import write_report
from hilum.modelling.univariate import Alone
from hilum.modelling.validation import Site

type Source = str | os.PathLike[str]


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
    if Path(out, FILE_NAME).exists():
        raise ValueError(f"{out} holds a model and its own report. Choose another folder for --out.")
    label = label or target.column
    table, ids, notes = join_tables(tables, label, id, parse_conditions(as_list(where)), ())
    data = Dataset(
        table, ids, Roles(label, site, patient, as_list(readers)), target, list(model.inputs), notes
    )
    data.keep_rows(data.y != -1, "have no label")
    if (data.y < 0).any():
        strange = listed(np.array(data.table[label].texts)[data.y < 0].tolist())
        raise ValueError(
            f"The model knows {', '.join(target.classes)}, but not {strange}. Leave them out with --where."
        )
    _check_comparable(facts.provenance, data)
    if len(model.seen):
        trained = data.patients[model.was_trained_on(data.x)]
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
    return write_report(outcome, bundle, Path(out))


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
