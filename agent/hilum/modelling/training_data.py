"""From tables and options to what a search needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hilum.bundles.steps import Index
from hilum.bundles.target import Target
from hilum.modelling import splits
from hilum.modelling.conditions import as_list, parse_conditions
from hilum.modelling.dataset import Dataset, Roles
from hilum.modelling.features import Features, choose_features
from hilum.modelling.joining import join_tables
from hilum.modelling.labels import define_target
from hilum.modelling.recipe import Recipe

MIN_PATIENTS = 6  # in each class: two to test, and four to choose and fit with


def load_training_data(
    tables: Sequence[Any],
    plan: Recipe,
    *,
    label: str,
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
    seed: int = 0,
) -> tuple[Dataset, Features]:
    """Raises ValueError for all that is wrong with the tables, before any model is fitted."""
    table, ids, notes = join_tables(tables, label, id, parse_conditions(as_list(where)), as_list(drop))
    target = define_target(table[label], as_list(positive), as_list(order), plan.ordinal)
    data = Dataset(table, ids, Roles(label, site, patient, as_list(readers)), target, notes=notes)
    data.keep_rows(data.y != -1, "have no label")
    data.keep_rows(data.y >= 0, "have a label that is not in --order")
    if balance:
        data.keep_rows(splits.balanced(data.y, seed), "were more than the smallest class has")
    _check_classes(target, data.y, np.arange(len(data.y)))
    features = choose_features(data, plan.sets, as_list(drop), as_list(keep))
    data.names = features.names
    _check_classes(target, data.y, data.patients)
    if (count := len(set(data.patients))) < len(data.y):
        notes.append(
            f"The {len(data.y)} rows are of {count} patients, each of whom stays on one side of a split."
        )
    if data.sites is not None and len(set(data.sites)) < 2:
        raise ValueError(f"--site needs two sites or more, and {site} has only {data.sites[0]}.")
    return data, features


def _check_classes(target: Target, y: Index, patients: Index) -> None:
    counts = splits.patient_counts(y, patients, len(target.classes))
    if counts.min() < MIN_PATIENTS:
        each = ", ".join(f"{count} with {name}" for name, count in zip(target.classes, counts, strict=True))
        raise ValueError(
            f"Too few cases: each class of {target.column} needs {MIN_PATIENTS} patients, "
            f"and there are {each}."
        )
