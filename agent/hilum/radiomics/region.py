"""A region of interest, laid out for the kernels."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
Mask = NDArray[np.bool_]
Spacing = tuple[float, float, float]
Box = tuple[slice, ...]
Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
# Unsigned, which spares every array access Numba's check for a negative index.
Indices = NDArray[np.uint64]

# One of each opposite pair among the 26 neighbours, as (z, y, x). Each points forwards in memory.
DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


def bounding_box(mask: Mask) -> Box:
    """The smallest box that holds a mask, which must not be empty."""
    slices, footprint = mask.any(axis=(1, 2)), np.asarray(mask.any(axis=0))
    filled = (np.flatnonzero(axis) for axis in (slices, footprint.any(axis=1), footprint.any(axis=0)))
    return tuple(slice(int(index[0]), int(index[-1]) + 1) for index in filled)


class Region:
    """The voxels of a mask, apart from any image, so that many images can share them.

    `mask` is the bounding box with a margin of one empty voxel, so no kernel checks for a border. Kernels
    see it flattened: `spans` holds the start and stop of each unbroken row of voxels, and `steps` the
    distance to the neighbour in each of the `DIRECTIONS`.
    """

    def __init__(self, mask: Mask, spacing: Spacing) -> None:
        self.spacing = spacing
        self.box = bounding_box(mask)
        self.mask = np.ascontiguousarray(np.pad(mask[self.box], 1))
        flat = self.mask.ravel()
        self.spans: Indices = (np.flatnonzero(flat[1:] != flat[:-1]) + 1).astype(np.uint64).reshape(-1, 2)
        self.steps: Indices = (DIRECTIONS @ self.mask.strides).astype(np.uint64)
        self.voxel_count = int(np.diff(self.spans).sum())
        self.voxel_volume = float(np.prod(spacing))

    def values(self, image: Image) -> Image:
        """The region's voxels in an image on the mask's grid, in the order of the spans."""
        return np.asarray(image[self.box][self.mask[1:-1, 1:-1, 1:-1]])

    def ring_size(self) -> int:
        """A power of two, so large that a ring buffer indexed by voxel still holds all earlier neighbours."""
        return 1 << int(self.steps.max()).bit_length()
