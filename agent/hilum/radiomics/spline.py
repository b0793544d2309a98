"""Cubic B-spline interpolation with mirrored ends, one axis at a time."""

import math
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Floats, Image

# Each sample's influence on the spline decays by this factor per voxel (Unser, 1999).
_POLE = math.sqrt(3) - 2
# At this many voxels it is below 1e-11, so the image beyond need not be read.
REACH = 20

# The spline of a flat image is flat only to rounding, and truncation must not make that a whole unit.
_ROUNDING = 1e-9
_SLAB = 16

# For each output position, the four coefficients that it draws on and their weights.
Taps = tuple[NDArray[np.intp], Floats]


def interpolate(image: Image, positions: list[Floats], pool: Executor) -> Image:
    """Sample on the grid of these (z, y, x) indices. Integers are clipped and truncated, as in ITK."""
    image = np.require(image, requirements=["C", "W"])  # one layout, so one compilation for each pixel type
    z, y, x = (_taps(at, size) for at, size in zip(positions, image.shape, strict=True))
    out = np.empty([len(at) for at in positions], image.dtype)
    slices = np.empty((len(image), *out.shape[1:]))
    whole = image.dtype.kind != "f"
    limits = np.iinfo(image.dtype) if whole else np.finfo(image.dtype)

    def within_slices(start: int) -> None:
        _within_slices(image[start : start + _SLAB], y, x, slices[start : start + _SLAB])

    def across_slices(start: int) -> None:
        stop = min(start + _SLAB, out.shape[1])
        _across_slices(slices, start, stop, z, whole, float(limits.min), float(limits.max), out)

    list(pool.map(within_slices, range(0, len(image), _SLAB)))
    list(pool.map(across_slices, range(0, out.shape[1], _SLAB)))
    return out


def _taps(positions: Floats, size: int) -> Taps:
    index = np.floor(positions).astype(np.intp)[:, None] + np.arange(-1, 3)
    distance = np.abs(positions[:, None] - index)
    # Six times the B-spline, times the gain that `_along_columns` leaves out of its filter.
    weights = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) * -_POLE
    period = max(2 * size - 2, 1)
    return np.minimum(index % period, -index % period), weights


@kernel
def _within_slices(image: Image, y: Taps, x: Taps, out: Floats) -> None:
    plane = np.empty((image.shape[1], image.shape[2]))
    rows = np.empty((out.shape[1], image.shape[2]))
    turned = np.empty((image.shape[2], out.shape[1]))
    done = np.empty((out.shape[2], out.shape[1]))
    for z in range(len(image)):
        for i in range(plane.shape[0]):
            for j in range(plane.shape[1]):
                plane[i, j] = image[z, i, j]
        _along_columns(plane, y, rows)
        _transpose(rows, turned)
        _along_columns(turned, x, done)
        _transpose(done, out[z])


@kernel
def _across_slices(
    slices: Floats, start: int, stop: int, z: Taps, whole: bool, lowest: float, highest: float, out: Image
) -> None:
    plane = np.empty((slices.shape[0], slices.shape[2]))
    done = np.empty((out.shape[0], out.shape[2]))
    for y in range(start, stop):
        for i in range(plane.shape[0]):
            for j in range(plane.shape[1]):
                plane[i, j] = slices[i, y, j]
        _along_columns(plane, z, done)
        for i in range(done.shape[0]):
            for j in range(done.shape[1]):
                value = done[i, j] + math.copysign(_ROUNDING * whole, done[i, j])
                out[i, y, j] = min(max(value, lowest), highest)


@kernel
def _along_columns(plane: Floats, taps: Taps, out: Floats) -> None:
    """Turn each column of `plane` into spline coefficients, and sample them. Whole rows move at once."""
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

    index, weights = taps
    for i in range(len(out)):
        a, b, c, d = plane[index[i, 0]], plane[index[i, 1]], plane[index[i, 2]], plane[index[i, 3]]
        wa, wb, wc, wd = weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3]
        for j in range(width):
            out[i, j] = wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]


@kernel
def _add_decayed(row: Floats, neighbour: Floats) -> None:
    for j in range(len(row)):
        row[j] += _POLE * neighbour[j]


@kernel
def _transpose(plane: Floats, out: Floats) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = plane[j, i]
