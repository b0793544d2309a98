"""Each feature alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilum.bundles.steps import Index, Matrix
from hilum.bundles.target import Target
from hilum.modelling.statistics import benjamini_hochberg, delong, logistic_slope


class Alone(NamedTuple):
    """One feature at one endpoint. The AUC is below a half where low values go with the positive class."""

    auc: float
    variance: float
    sign: int
    p: float
    q: float = np.nan


def each_alone(x: Matrix, y: Index, target: Target, names: Sequence[str]) -> dict[str, list[Alone]]:
    truths, found = target.truths(y), {}
    for name, column in zip(names, x.T, strict=True):
        known = ~np.isnan(column)
        found[name] = [_alone(column[known], truth) for truth in truths[known].T]
    for place in range(truths.shape[1]):
        qs = benjamini_hochberg([each[place].p for each in found.values()])
        for each, q in zip(found.values(), qs, strict=True):
            each[place] = each[place]._replace(q=q)
    return found


def _alone(values: Matrix, truth: np.typing.NDArray[np.bool_]) -> Alone:
    auc = delong(truth, values)
    return Alone(auc.value, auc.variance, *logistic_slope(values, truth))
