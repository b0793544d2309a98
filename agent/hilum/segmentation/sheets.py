"""Finding one thin, bright, smooth sheet in a stack of layers. All limits are rules."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import ndimage

from hilum.imaging.volume import Labels
from hilum.segmentation.compute import Compute
from hilum.segmentation.interpolation import bilinear

Array = NDArray[np.float64]
Stack = NDArray[np.float32]
Band = tuple[int, int]  # the first row, and the one after the last

NODE_MM = 7.5  # the sheet's height is decided at nodes this far apart
LAYER_MM = 1.0
REACH = 32  # layers on each side of the estimate
_SAMPLES = 5  # between two nodes
_FLANK = 2  # layers between a sheet and the lung that it is compared with
_VESSEL_HU = -450
_MAX_CONTRAST_HU = 40  # so that one vessel cannot outweigh a faint sheet
_TILTS = np.array([-0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75])  # layers per sample
_BEND_COST = 0.12  # in standard deviations of the evidence, like the next two
_FREE_EVIDENCE = 1.0
MIN_EVIDENCE = 3.0
MIN_PATCH_NODES = 30  # 17 cm²; chance alignments of vessels seldom make a larger patch
_BANDS = 8  # of rows, to share among cores


def layers(
    hu: NDArray[np.int16],
    to_hu: Array,
    sides: Labels,
    to_sides: Array,
    side: int,
    heights: Array,
    compute: Compute,
) -> Stack:
    """HU on layers parallel to `heights`, indexed (u, v, layer). Outside the lung they read as vessel."""
    rows, columns = ((heights.shape[0] - 1) * _SAMPLES, (heights.shape[1] - 1) * _SAMPLES)
    stack = np.zeros((rows, columns, 2 * REACH + 1), np.float32)
    _in_bands(
        lambda band: _sample(hu, to_hu, sides, to_sides, int(side), heights, stack, band), rows, compute
    )
    return stack


def _in_bands(job: Callable[[Band], None], rows: int, compute: Compute) -> None:
    compute.each(job, pairwise(rows * band // _BANDS for band in range(_BANDS + 1)))


@njit(nogil=True, cache=True, fastmath=True)
def _sample(
    hu: NDArray[np.int16],
    to_hu: Array,
    sides: Labels,
    to_sides: Array,
    side: int,
    heights: Array,
    stack: Stack,
    band: Band,
) -> None:
    for i in range(*band):
        for j in range(stack.shape[1]):
            u, v = (i + 0.5) / _SAMPLES, (j + 0.5) / _SAMPLES
            height = bilinear(heights, u, v)
            for k in range(stack.shape[2]):
                point = u * NODE_MM, v * NODE_MM, height + (k - REACH) * LAYER_MM
                z, y, x = _moved(to_sides, point)
                if not (_holds(sides, z, y, x) and sides[int(z + 0.5), int(y + 0.5), int(x + 0.5)] == side):
                    continue
                z, y, x = _moved(to_hu, point)
                if _holds(hu, z, y, x):
                    low, high = bilinear(hu[int(z)], y, x), bilinear(hu[int(z) + 1], y, x)
                    stack[i, j, k] = low + (z - int(z)) * (high - low)


def find_sheet(stack: Stack, compute: Compute) -> Array | None:
    """The sheet's offset from the middle layer at each node, in millimetres. None if none shows."""
    rows, columns, depth = stack.shape
    contrast = np.zeros(stack.shape, np.float32)
    evidence = np.zeros((rows // _SAMPLES + 1, columns // _SAMPLES + 1, depth), np.float32)
    _in_bands(lambda band: _contrast(stack, contrast, band), rows, compute)
    _in_bands(lambda band: _flat_patches(contrast, evidence, band), len(evidence), compute)
    in_lung = evidence != 0
    if not in_lung.any():
        return None
    low, median = np.percentile(evidence[in_lung][::7], [16, 50])
    evidence = np.where(in_lung, (evidence - median) / max(median - low, 1.0), 0).astype(np.float32)
    layer = _smoothest_path((evidence - _FREE_EVIDENCE).clip(0, 2 * MIN_EVIDENCE)).argmax(axis=2)
    seen = np.take_along_axis(evidence, layer[..., None], 2)[..., 0] > MIN_EVIDENCE
    seen &= np.abs(layer - ndimage.median_filter(layer, 3)) <= 2
    patches, _ = ndimage.label(seen)
    seen &= (np.bincount(patches.ravel()) >= MIN_PATCH_NODES)[patches]
    if not seen.any():
        return None
    weight = seen.astype(np.float64)
    return spread(weight * (layer - REACH) * LAYER_MM, weight)


def spread(total: Array, weight: Array) -> Array:
    """A smooth surface through weighted values, which goes on beyond them and sinks to zero far away."""
    blurred = [
        sum(share * ndimage.gaussian_filter(array, sigma, mode="constant") for sigma, share in _SPREADS)
        for array in (total, weight)
    ]
    return np.asarray(blurred[0] / (blurred[1] + 1e-5))


_SPREADS = ((0.6, 1.0), (1.5, 0.1), (4.0, 0.01), (10.0, 0.001))  # widths in nodes, and weights


@njit(nogil=True, cache=True, inline="always")
def _moved(matrix: Array, point: tuple[float, float, float]) -> tuple[float, float, float]:
    u, v, w = point
    return (
        matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2] * w + matrix[0, 3],
        matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2] * w + matrix[1, 3],
        matrix[2, 0] * u + matrix[2, 1] * v + matrix[2, 2] * w + matrix[2, 3],
    )


@njit(nogil=True, cache=True, inline="always")
def _holds(array: NDArray[np.generic], z: float, y: float, x: float) -> bool:
    return bool(0 <= z < array.shape[0] - 1 and 0 <= y < array.shape[1] - 1 and 0 <= x < array.shape[2] - 1)


@njit(nogil=True, cache=True, fastmath=True)
def _contrast(stack: Stack, contrast: Stack, band: Band) -> None:
    """How much brighter each sample is than the lung on both sides of it."""
    for i in range(*band):
        for j in range(stack.shape[1]):
            for k in range(_FLANK, stack.shape[2] - _FLANK):
                below, here, above = stack[i, j, k - _FLANK], stack[i, j, k], stack[i, j, k + _FLANK]
                if max(below, here, above) < _VESSEL_HU:
                    ridge = here - (below + above) / 2 - abs(below - above) / 4
                    contrast[i, j, k] = min(max(ridge, -_MAX_CONTRAST_HU), _MAX_CONTRAST_HU)


@njit(nogil=True, cache=True, fastmath=True)
def _flat_patches(contrast: Stack, best: Stack, band: Band) -> None:
    """At each node and layer, the summed contrast of the best of many tilted squares around it."""
    depth, pad = contrast.shape[2], _SAMPLES
    strips = np.empty((2 * _SAMPLES, depth + 2 * pad), np.float32)
    square = np.empty(depth, np.float32)
    for a in range(max(band[0], 1), min(band[1], len(best) - 1)):
        for b in range(1, best.shape[1] - 1):
            best[a, b] = -np.inf
            for across in _TILTS:
                strips[:] = 0
                for i in range(2 * _SAMPLES):
                    for j in range(2 * _SAMPLES):
                        shift = pad - round(across * (j - _SAMPLES + 0.5))
                        strip, column = (
                            strips[i, shift:],
                            contrast[(a - 1) * _SAMPLES + i, (b - 1) * _SAMPLES + j],
                        )
                        for k in range(depth):
                            strip[k] += column[k]
                for down in _TILTS:
                    square[:] = 0
                    for i in range(2 * _SAMPLES):
                        strip = strips[i, pad + round(down * (i - _SAMPLES + 0.5)) :]
                        for k in range(depth):
                            square[k] += strip[k]
                    for k in range(depth):
                        best[a, b, k] = max(best[a, b, k], square[k])


def _smoothest_path(gain: Stack) -> Stack:
    """Semi-global matching: each layer's gain, plus the best that smooth paths from four sides bring."""
    total = np.zeros_like(gain)
    for turns in range(4):
        np.rot90(total, turns)[:] += _sweep(np.ascontiguousarray(np.rot90(gain, turns)))
    return total - 3 * gain


@njit(nogil=True, cache=True, fastmath=True)
def _sweep(gain: Stack) -> Stack:
    path, depth = gain.copy(), gain.shape[2]
    for i in range(1, len(gain)):
        for j in range(gain.shape[1]):
            before = path[i - 1, j]
            for k in range(depth):
                best = before[k]
                for other in range(max(0, k - 6), min(depth, k + 7)):
                    best = max(best, before[other] - _BEND_COST * (other - k) ** 2)
                path[i, j, k] += best
    return path
