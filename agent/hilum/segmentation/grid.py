"""The grids that the networks work on, and how a volume is sampled onto them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from hilum.imaging.volume import AIR_HU, Volume
from hilum.segmentation.compute import Compute

SLAB_MM = 3.0
CANVAS_MULTIPLE = 32  # the 2D networks halve a slice five times
_SLABS_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class Grid:
    """A stack of slabs of a volume, with square pixels, turned about the z axis.

    In-plane positions are (y, x) millimetres from the centre of the volume's first pixel.
    """

    slabs: NDArray[np.int64]  # the first source slice of each slab, and the one after its last
    centre: NDArray[np.float64]
    shape: tuple[int, int]
    pixel_mm: float
    roll: float = 0.0

    @classmethod
    def covering(
        cls,
        slabs: NDArray[np.int64],
        points: NDArray[np.float64],
        pixel_mm: float,
        roll: float,
        margin: float,
    ) -> Grid:
        """The smallest grid at this roll that holds the in-plane `points`, with `margin` mm to spare."""
        turned = points @ _rotation(roll)
        low, high = turned.min(axis=0), turned.max(axis=0)
        rows, columns = np.ceil((high - low + 2 * margin) / pixel_mm / CANVAS_MULTIPLE) * CANVAS_MULTIPLE
        return cls(slabs, _rotation(roll) @ (low + high) / 2, (int(rows), int(columns)), pixel_mm, roll)

    @property
    def slice_positions(self) -> NDArray[np.float64]:
        """The centre of each slab, as a source slice index."""
        return np.asarray((self.slabs.sum(axis=1) - 1) / 2)

    def to_millimetres(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        offsets = (pixels - (np.array(self.shape) - 1) / 2) * self.pixel_mm
        return np.asarray(offsets @ _rotation(self.roll).T + self.centre)

    def to_pixels(self, millimetres: NDArray[np.float64]) -> NDArray[np.float64]:
        offsets = (millimetres - self.centre) @ _rotation(self.roll)
        return np.asarray(offsets / self.pixel_mm + (np.array(self.shape) - 1) / 2)

    def slab_mm(self, volume: Volume) -> float:
        return volume.spacing[0] * float(np.diff(self.slabs).mean())

    def to_source(self, volume: Volume) -> NDArray[np.float64]:
        """The 3 × 4 affine from a (z, y, x) index here to one of the volume, taking the slabs as even."""
        slices = float(np.diff(self.slabs).mean())
        matrix = np.zeros((3, 4))
        matrix[0, 0], matrix[0, 3] = slices, self.slabs[0, 0] + (slices - 1) / 2
        matrix[1:, 1:3] = self.pixel_mm * _rotation(self.roll) / np.array(volume.spacing[1:])[:, None]
        matrix[1:, 3] = self.to_millimetres(np.zeros(2)) / volume.spacing[1:]
        return matrix

    def footprint(self, volume: Volume) -> tuple[slice, slice]:
        """The source rows and columns under this grid."""
        under = self.to_millimetres(corners(self.shape)) / volume.spacing[1:]
        low = np.floor(under.min(axis=0)).clip(0).astype(int)
        high = np.minimum(np.ceil(under.max(axis=0)).astype(int) + 1, volume.hu.shape[1:])
        return slice(low[0], high[0]), slice(low[1], high[1])

    def sample(self, volume: Volume, compute: Compute) -> Tensor:
        """The volume's HU on this grid, with air beyond the field of view."""
        rows, columns = self.footprint(volume)
        source = volume.hu[:, rows, columns]
        spacing = np.array(volume.spacing[1:])
        pool = np.minimum(pooling(self.pixel_mm, spacing), source.shape[1:])
        pixels = np.moveaxis(np.indices(self.shape, np.float64), 0, -1)
        from_edge = self.to_millimetres(pixels) / spacing - (rows.start, columns.start) + 0.5
        unit = 2 * from_edge / (np.ceil(source.shape[1:] / pool) * pool) - 1
        where = torch.tensor(unit[None, ..., ::-1].copy(), dtype=torch.float32, device=compute.device)

        hu = torch.empty((len(self.slabs), *self.shape), device=compute.device)

        def fill(first: int) -> None:
            part = slice(first, first + _SLABS_AT_ONCE)
            means = np.stack([source[a:b].mean(axis=0, dtype=np.float32) for a, b in self.slabs[part]])
            pooled = F.avg_pool2d(torch.from_numpy(means).to(hu.device)[None], pool.tolist(), ceil_mode=True)
            above_air = pooled.sub_(AIR_HU).clamp_(min=0)
            hu[part] = F.grid_sample(above_air, where, align_corners=False)[0] + AIR_HU

        compute.each(fill, range(0, len(hu), _SLABS_AT_ONCE))
        return hu


def slabs_of(volume: Volume) -> NDArray[np.int64]:
    """Group thin slices into slabs about SLAB_MM thick. Thicker slices are one slab each."""
    slices = len(volume.hu)
    count = min(slices, math.ceil(slices * volume.spacing[0] / SLAB_MM))
    if count > 0.8 * slices:  # pairing only the odd slice would make the steps uneven for little gain
        count = slices
    edges = np.linspace(0, slices, count + 1).round().astype(np.int64)
    return np.stack([edges[:-1], edges[1:]], axis=1)


def pooling(pixel_mm: float, spacing: NDArray[np.float64]) -> NDArray[np.int64]:
    """How many source pixels to average before interpolating, so that noise does not alias."""
    return np.maximum(1, pixel_mm / spacing + 0.35).astype(np.int64)


def corners(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The outer corners of a slice, as (row, column) indices."""
    return np.array([(y, x) for y in (-0.5, shape[0] - 0.5) for x in (-0.5, shape[1] - 0.5)])


def _rotation(roll: float) -> NDArray[np.float64]:
    """Takes (y, x) on a grid to (y, x) in the volume, where the back then lies towards (cos, sin)."""
    return np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
