"""The grid that an image is resampled to."""

import math
from dataclasses import dataclass

import numpy as np

from hilum.radiomics.region import Axes, Box, Floats, Spacing, extent
from hilum.radiomics.settings import Settings


@dataclass(frozen=True)
class Ruler:
    """One axis of the new grid: `size` voxels of `mm`, each `step` old voxels long.

    They start `shift` old voxels after the outer face of the first old one.
    """

    mm: float
    step: float
    ratio: float  # 1 / step, but divided as pyradiomics divides, since windows round it
    shift: float
    size: int

    def positions(self, window: slice) -> Floats:
        """The centres of new voxels, as old indices."""
        return (np.arange(window.start, window.stop) + 0.5) * self.step - 0.5 + self.shift

    def window(self, side: slice, pad: float) -> slice:
        """The new voxels that pyradiomics keeps around a range of old ones."""
        start = math.floor((side.start - self.shift - 0.5) * self.ratio - pad)
        last = math.ceil((side.stop - self.shift - 0.5) * self.ratio + pad)
        return slice(max(start, 0), min(last + 1, self.size))


Grid = tuple[Ruler, ...]


def new_spacing(box: Box, spacing: Spacing, axes: Axes, settings: Settings) -> Spacing | None:
    """An axis along which the mask is one voxel thick keeps its spacing."""
    wanted = settings.voxel_mm
    if wanted is None:
        return None
    if not isinstance(wanted, tuple):
        wanted = (wanted,) * len(axes)
    if len(wanted) != len(axes):
        raise ValueError(f"resampledPixelSpacing has {len(wanted)} values for a {len(axes)}D image")
    sides = (0, *wanted)[-3:]
    z, y, x = (new if new and n > 1 else old for new, old, n in zip(sides, spacing, extent(box), strict=True))
    return float(z), float(y), float(x)


def changes_grid(old: Spacing, new: Spacing | None, settings: Settings) -> bool:
    return new is not None and (settings.resize_box is not None or not np.allclose(old, new))


def new_grid(box: Box, shape: tuple[int, ...], old: Spacing, new: Spacing, settings: Settings) -> Grid:
    """pyradiomics' grid shares the outer corner of the old one, and IBSI's its centre."""
    rulers = []
    resized = (None, *(settings.resize_box or (None, None)))
    for side, size, old_mm, mm, count in zip(box, shape, old, new, resized, strict=True):
        step, ratio, shift = mm / old_mm, old_mm / mm, 0.0
        if count:
            step = (side.stop - side.start) / count
            ratio, shift = 1 / step, side.start % step
        elif settings.convention == "ibsi":
            shift = (size - math.ceil(size * ratio) * step) / 2
        rulers.append(Ruler(mm, step, ratio, shift, math.ceil((size - max(shift, 0)) * ratio)))
    return tuple(rulers)


def window(grid: Grid, box: Box, settings: Settings) -> Box:
    """With little padding, pyradiomics' window cuts off the region's last voxels. The others must not."""
    strict = settings.convention == "ibsi" or settings.resize_box
    pads = (settings.pad_distance + (ruler.ratio if strict else 0) for ruler in grid)
    return tuple(ruler.window(side, pad) for ruler, side, pad in zip(grid, box, pads, strict=True))
