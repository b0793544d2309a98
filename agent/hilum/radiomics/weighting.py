"""Merging the texture matrices of all directions into one, weighted by the length of the step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.region import Floats, Spacing

_ORDERS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}


def step_lengths(directions: NDArray[np.intp], spacing: Spacing, norm: str, unweighted: float) -> Floats:
    """Millimetres by this norm, or `unweighted` for each direction if the norm is "no_weighting"."""
    if norm not in _ORDERS:
        return np.full(len(directions), unweighted, float)
    return np.asarray(np.linalg.norm(directions * spacing, _ORDERS[norm], axis=1))


def merged(matrices: NDArray[Any], weights: Floats) -> Floats:
    return np.asarray((matrices * weights[:, None, None]).sum(axis=0, keepdims=True))
