"""Splits by patient, stratified by class. `patients` numbers each row's patient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from hilum.bundles.steps import Index


class Split(NamedTuple):
    train: Index
    test: Index


def patient_classes(y: Index, patients: Index) -> tuple[Index, Index]:
    """Each row's patient, numbered from zero, and each patient's class: the rarest among their rows."""
    _, numbers = np.unique(patients, return_inverse=True)
    classes = np.zeros(numbers.max() + 1, np.int64)
    for each in np.argsort(-np.bincount(y), kind="stable"):
        classes[numbers[y == each]] = each
    return numbers, classes


def patient_counts(y: Index, patients: Index, classes: int) -> Index:
    """How many have a row in each class."""
    return np.array([len(set(patients[y == each])) for each in range(classes)])


def fewest_patients(y: Index, patients: Index, classes: int) -> int:
    return int(patient_counts(y, patients, classes).min())


def hold_out(y: Index, patients: Index, share: float, seed: int) -> Split:
    numbers, classes = patient_classes(y, patients)
    random = np.random.default_rng(seed)
    members = (random.permutation(np.flatnonzero(classes == each)) for each in np.unique(classes))
    return _testing(numbers, np.concatenate([each[: max(2, round(share * len(each)))] for each in members]))


def folds(y: Index, patients: Index, count: int, repeats: int, seed: int) -> list[Split]:
    """Fewer than `count` in a repeat, if a class has fewer patients."""
    numbers, classes = patient_classes(y, patients)
    count = min(count, max(2, int(np.unique_counts(classes).counts.min())))
    splitter = RepeatedStratifiedKFold(n_splits=count, n_repeats=repeats, random_state=seed)
    return [_testing(numbers, test) for _, test in splitter.split(classes, classes)]


def by_site(sites: np.typing.NDArray[np.str_], patients: Index) -> Iterator[tuple[str, Split]]:
    """A patient who was scanned at the held-out site is not trained on from another."""
    for site in np.unique(sites):
        here = sites == site
        yield str(site), Split(np.flatnonzero(~np.isin(patients, patients[here])), np.flatnonzero(here))


def _testing(numbers: Index, chosen: Index) -> Split:
    tested = np.isin(numbers, chosen)
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def balanced(y: Index, seed: int) -> np.typing.NDArray[np.bool_]:
    """As many rows of each class, at random, as the smallest has."""
    random, keep = np.random.default_rng(seed), np.zeros(len(y), bool)
    for each in np.unique(y):
        keep[random.permutation(np.flatnonzero(y == each))[: np.bincount(y).min()]] = True
    return keep
