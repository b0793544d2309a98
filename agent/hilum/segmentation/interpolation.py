"""Interpolation for compiled loops."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(nogil=True, cache=True, inline="always")
def bilinear(plane: NDArray[Any], y: float, x: float) -> float:
    """The point must lie before the last row and column."""
    row, column = np.uint32(y), np.uint32(x)
    next_row, next_column = row + np.uint32(1), column + np.uint32(1)
    down, across = y - row, x - column
    top = plane[row, column] * (1 - across) + plane[row, next_column] * across
    bottom = plane[next_row, column] * (1 - across) + plane[next_row, next_column] * across
    return float(top * (1 - down) + bottom * down)
