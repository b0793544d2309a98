"""How well predictions match the truth, with bootstrap intervals over patients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilum.bundles.steps import Index, Matrix
from hilum.bundles.target import Target
from hilum.modelling.splits import patient_classes

type Flags = NDArray[np.bool_]

_CELLS_AT_ONCE = 1_000_000


class Estimate(NamedTuple):
    """With its 95% interval. NaN where it is undefined."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Predictions:
    """For some rows of a table. `calls` are the endpoints' answers, and `classes` the predicted ones."""

    rows: Index
    probabilities: Matrix
    calls: Flags
    classes: Index

    @classmethod
    def of(cls, target: Target, rows: Index, probabilities: Matrix, thresholds: Matrix) -> Predictions:
        calls = target.scores(probabilities) >= thresholds
        return cls(rows, probabilities, calls, target.decide(probabilities, thresholds))

    @classmethod
    def pooled(cls, parts: list[Predictions]) -> Predictions:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__match_args__))


@dataclass(frozen=True)
class Performance:
    """`overall` has the mean over the endpoints, apart from the accuracy, which is of the predicted class."""

    overall: dict[str, Estimate]
    endpoints: list[dict[str, Estimate]]


@np.errstate(invalid="ignore", divide="ignore")
def areas(truth: Flags, score: Matrix, weights: Matrix | None = None) -> dict[str, Matrix]:
    """Under the ROC and the precision-recall curve, for each row of weights."""
    order = np.argsort(-score, kind="stable")
    weights = np.ones((1, len(score))) if weights is None else weights[:, order]
    starts = np.flatnonzero(np.diff(score[order], prepend=np.inf))
    hits, misses = (np.add.reduceat(weights * each[order], starts, axis=1) for each in (truth, ~truth))
    found, wrong = hits.cumsum(axis=1), misses.cumsum(axis=1)
    return {
        "auc": (misses * (found - hits / 2)).sum(axis=1) / (found[:, -1] * wrong[:, -1]),
        "average_precision": (hits * found / np.maximum(found + wrong, 1)).sum(axis=1) / found[:, -1],
    }


def mean_area(target: Target, y: Index, probabilities: Matrix, name: str = "auc") -> float:
    pairs = zip(target.truths(y).T, target.scores(probabilities).T, strict=True)
    return float(_mean([areas(truth, score)[name] for truth, score in pairs])[0])


def performance(
    target: Target, y: Index, patients: Index, predictions: Predictions, bootstraps: int, seed: int
) -> Performance:
    y, patients = y[predictions.rows], patients[predictions.rows]
    truths, scores = target.truths(y).T, target.scores(predictions.probabilities).T
    draws = [
        (
            [_figures(*each, weights) for each in zip(truths, scores, predictions.calls.T, strict=True)],
            weights @ (predictions.classes == y) / weights.sum(axis=1),
        )
        for weights in _weights(y, patients, bootstraps, seed)
    ]
    endpoints = [
        {name: np.concatenate([draw[place][name] for draw, _ in draws]) for name in draws[0][0][0]}
        for place in range(len(truths))
    ]
    overall = {name: _mean([each[name] for each in endpoints]) for name in endpoints[0]}
    overall["accuracy"] = np.concatenate([accuracy for _, accuracy in draws])
    sizes = [_sizes(truth, call) for truth, call in zip(truths, predictions.calls.T, strict=True)]
    fewest = {name: min(each[name] for each in sizes) for name in sizes[0]}
    return Performance(_estimates(overall, fewest), list(map(_estimates, endpoints, sizes, strict=True)))


def _weights(y: Index, patients: Index, bootstraps: int, seed: int) -> Iterator[Matrix]:
    """How often each row is drawn: first once each, then in draws of patients within each class."""
    yield np.ones((1, len(y)))
    numbers, classes = patient_classes(y, patients)
    random, at_once = np.random.default_rng(seed), max(1, _CELLS_AT_ONCE // len(y))
    for start in range(0, bootstraps, at_once):
        counts = np.zeros((min(at_once, bootstraps - start), len(classes)))
        for each in np.unique(classes):
            size = np.count_nonzero(classes == each)
            counts[:, classes == each] = random.multinomial(size, np.full(size, 1 / size), len(counts))
        yield counts[:, numbers]


@np.errstate(invalid="ignore", divide="ignore")
def _figures(truth: Flags, score: Matrix, call: Flags, weights: Matrix) -> dict[str, Matrix]:
    tp, fn, fp, tn = (weights @ (actual & said) for actual in (truth, ~truth) for said in (call, ~call))
    total = tp + fn + fp + tn
    sensitivity, specificity, ppv, npv = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)
    return areas(truth, score, weights) | {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "accuracy": (tp + tn) / total,
        "ppv": ppv,
        "npv": npv,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "g_mean": np.sqrt(sensitivity * specificity),
        "g_mean_precision_recall": np.sqrt(sensitivity * ppv),
        "brier": weights @ (score - truth) ** 2 / total,
    }


def _sizes(truth: Flags, call: Flags) -> dict[str, int]:
    """How many independent trials stand behind each share."""
    rows = {
        "sensitivity": truth,
        "specificity": ~truth,
        "ppv": call,
        "npv": ~call,
        "accuracy": truth | ~truth,
    }
    sizes = {name: int(each.sum()) for name, each in rows.items()}
    return sizes | {"auc": min(sizes["sensitivity"], sizes["specificity"])}


def _estimates(draws: dict[str, Matrix], sizes: dict[str, int]) -> dict[str, Estimate]:
    """A bootstrap of a perfect score has no spread. A share then gets the exact binomial limit."""
    estimates = {}
    for name, (value, *others) in ((name, each.tolist()) for name, each in draws.items()):
        defined = np.array(others)[~np.isnan(others)]
        low, high = np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else (np.nan, np.nan)
        if sizes.get(name) and value in (0, 1):
            limit = 0.025 ** (1 / sizes[name])
            low, high = (limit, 1.0) if value else (0.0, 1 - limit)
        elif value in (0, 1) and low == high:
            low = high = np.nan
        estimates[name] = Estimate(value, low, high)
    return estimates


@np.errstate(invalid="ignore")
def _mean(rows: list[Matrix]) -> Matrix:
    """Over those that are defined."""
    return np.asarray(np.nansum(rows, axis=0) / np.isfinite(rows).sum(axis=0))
