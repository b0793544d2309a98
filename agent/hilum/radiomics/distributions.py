"""Statistics of discrete distributions. Probabilities run along the last axis."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.region import Floats

# pyradiomics adds this inside logarithms and denominators. It shifts the values of rare grey levels.
EPS = np.spacing(1.0)

# A feature class's values by name: one number each, or one for each direction.
Features = dict[str, Any]


def mean(p: Floats, values: NDArray[Any]) -> Floats:
    # Not a matrix product: BLAS splits its sums by the number of cores.
    weighted: Floats = np.add.reduce(p * values, -1)
    return weighted


def central_moment(p: Floats, values: NDArray[Any], order: int) -> Floats:
    gap = values - mean(p, values)[..., None]
    return mean(p, math.prod([gap] * (order - 1), start=gap))  # NumPy's power is slow on negative numbers


def entropy(p: Floats, q: Floats | None = None) -> Floats:
    """The entropy of `p` in bits, or its cross-entropy with `q`."""
    return -mean(p, np.log2((p if q is None else q) + EPS))


def ratio(numerator: Any, denominator: Any, otherwise: float) -> Any:
    """A quotient that is `otherwise` where the denominator is zero."""
    if isinstance(denominator, float | int):
        return numerator / denominator if denominator else otherwise
    defined = denominator != 0
    return np.where(defined, numerator / np.where(defined, denominator, 1), otherwise)
