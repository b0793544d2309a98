"""Cubic B-spline interpolation with mirrored ends."""

import math
from dataclasses import dataclass

import numpy as np

from hilum.radiomics.kernels import kernel
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Floats

# Each sample's influence on the spline decays by this factor per voxel (Unser, 1999).
_POLE = math.sqrt(3) - 2
# At this many voxels it is below 1e-11, so the image beyond need not be read.
REACH = 20


@dataclass(frozen=True, eq=False)
class Spline:
    """Fits the spline to each line, and applies `taps` to its coefficients."""

    taps: Taps

    @property
    def size(self) -> int:
        return self.taps.size

    def __call__(self, columns: Floats) -> Floats:
        _fit(columns)
        return self.taps(columns)


def taps_at(positions: Floats, size: int) -> Taps:
    """What turns a line's coefficients into its values at these indices."""
    index = np.floor(positions).astype(np.intp)[:, None] + np.arange(-1, 3)
    distance = np.abs(positions[:, None] - index)
    # Six times the B-spline, times the gain that `_fit` leaves out of its filter.
    weights = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) * -_POLE
    period = max(2 * size - 2, 1)
    return Taps(np.minimum(index % period, -index % period), weights)


@kernel
def _fit(plane: Floats) -> None:
    """Turn each column into spline coefficients. Whole rows move at once."""
    size, width = plane.shape
    last = size - 1
    # The forward recursion starts from its sum over the endlessly mirrored column.
    period = max(2 * last, 1)
    start = np.zeros(width)
    for k in range(min(period, 2 * REACH)):  # later terms are below the last bit
        row, weight = plane[min(k, period - k)], _POLE**k / (1 - _POLE**period)
        for j in range(width):
            start[j] += weight * row[j]
    for j in range(width):
        plane[0, j] = start[j]
    for i in range(1, size):
        _add_decayed(plane[i], plane[i - 1])
    row, before = plane[last], plane[max(last - 1, 0)]
    for j in range(width):
        row[j] = (row[j] + _POLE * before[j]) / (1 - _POLE**2)
    for i in range(last - 1, -1, -1):
        _add_decayed(plane[i], plane[i + 1])


@kernel
def _add_decayed(row: Floats, neighbour: Floats) -> None:
    for j in range(len(row)):
        row[j] += _POLE * neighbour[j]
