"""A region of interest, laid out for the kernels."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
Mask = NDArray[np.bool_]
Spacing = tuple[float, float, float]
Box = tuple[slice, ...]
Axes = tuple[int, ...]
Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
# Unsigned, which spares every array access Numba's check for a negative index.
Indices = NDArray[np.uint64]


@cache
def directions(axes: Axes, distances: tuple[int, ...] = (1,)) -> NDArray[np.intp]:
    """One of each opposite pair of neighbours, as (z, y, x). Each points forwards in memory."""
    reach = max(distances)
    steps = product(*(range(-reach, reach + 1) if axis in axes else [0] for axis in range(3)))
    return np.array([step for step in steps if step > (0, 0, 0) and max(map(abs, step)) in distances])


def bounding_box(mask: Mask) -> Box:
    """The smallest box that holds a mask, which must not be empty."""
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    footprint = np.asarray(mask[slices[0] : slices[-1] + 1].any(axis=0))
    filled = slices, np.flatnonzero(footprint.any(axis=1)), np.flatnonzero(footprint.any(axis=0))
    return tuple(slice(int(index[0]), int(index[-1]) + 1) for index in filled)


def joint(boxes: Iterable[Box]) -> Box:
    sides = zip(*boxes, strict=True)
    return tuple(slice(min(s.start for s in side), max(s.stop for s in side)) for side in sides)


def grown(box: Box, margin: int | Sequence[int], shape: Sequence[int]) -> Box:
    margins = [margin] * 3 if isinstance(margin, int) else margin
    return tuple(
        slice(max(s.start - m, 0), min(s.stop + m, n)) for s, m, n in zip(box, margins, shape, strict=True)
    )


def within(box: Box, outer: Box) -> Box:
    """A box as indices of the array that was cut out at `outer`."""
    return tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))


def shifted(box: Box, outer: Box) -> Box:
    """The reverse of `within`."""
    return tuple(slice(s.start + o.start, s.stop + o.start) for s, o in zip(box, outer, strict=True))


def extent(box: Box) -> tuple[int, ...]:
    return tuple(s.stop - s.start for s in box)


class Region:
    """The voxels of a mask, apart from any image, so that many images can share them.

    `at` is where the mask given lies in the image, and `box` where `inside`, its bounding box, does. `mask`
    adds a margin of empty voxels, so no kernel checks for a border. Kernels see it flattened: `spans` holds
    the start and stop of each unbroken row of voxels.
    """

    def __init__(self, mask: Mask, spacing: Spacing, at: Box, margin: int = 1) -> None:
        self.spacing = spacing
        box = bounding_box(mask)
        self.box = shifted(box, at)
        self.mask = np.zeros([size + 2 * margin for size in extent(box)], bool)
        self.inside = self.mask[(slice(margin, -margin),) * 3]
        self.inside[...] = mask[box]
        flat = self.mask.ravel()
        self.spans: Indices = (np.flatnonzero(flat[1:] != flat[:-1]) + 1).astype(np.uint64).reshape(-1, 2)
        self.voxel_count = int((self.spans[:, 1] - self.spans[:, 0]).sum())
        self.voxel_volume = spacing[0] * spacing[1] * spacing[2]

    def values(self, image: Image) -> Image:
        """The region's voxels, in the order of the spans."""
        return np.asarray(image[self.box][self.inside])

    def steps(self, directions: NDArray[np.intp]) -> Indices:
        """The distance in memory to the neighbour in each direction."""
        return np.asarray(directions @ self.mask.strides, np.uint64)


def ring(steps: Indices) -> NDArray[np.uint32]:
    """A buffer, indexed by voxel modulo a power of two, that still holds all earlier neighbours."""
    return np.zeros(1 << int(steps.max()).bit_length(), np.uint32)
