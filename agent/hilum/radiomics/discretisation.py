"""From intensities to grey levels."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.kernels import INLINE, for_kernels, kernel, parts_for, shared
from hilum.radiomics.region import Axes, Counts, Floats, Image, Indices, Region
from hilum.radiomics.scan import finite
from hilum.radiomics.settings import MAX_LEVELS, Settings

Levels = NDArray[np.uint16]


@dataclass(frozen=True, eq=False)
class Discretised:
    """One image within one region.

    `levels` is flat, on the region's grid: 0 outside, and from 1 inside. `histogram` counts the voxels of
    each level. Texture runs along `axes`.
    """

    region: Region
    levels: Levels
    histogram: Counts
    axes: Axes
    settings: Settings
    pool: Executor

    @cached_property
    def present(self) -> NDArray[np.intp]:
        """The grey levels that occur."""
        return np.flatnonzero(self.histogram)

    def in_parts[Outcome](self, job: Callable[[Indices], Outcome], work: Indices) -> list[Outcome]:
        """Share spans or steps among cores. Counts are whole, so the cuts never change a result."""
        parts = min(parts_for(self.region.voxel_count), len(work))
        return shared(self.pool, job, np.array_split(work, parts))


def discretise(
    values: Image, region: Region, axes: Axes, settings: Settings, pool: Executor = INLINE
) -> Discretised:
    edges = _lower_edges(values.min(), values.max(), settings).astype(np.float64)
    levels, histogram = np.zeros(region.mask.size, np.uint16), np.zeros(len(edges) + 1, np.int64)
    _assign_levels(
        for_kernels(values), np.array([-np.inf, *edges[1:], np.inf]), region.spans, levels, histogram
    )
    return Discretised(region, levels, histogram[: np.flatnonzero(histogram)[-1] + 1], axes, settings, pool)


def _lower_edges(lowest: Any, highest: Any, settings: Settings) -> Image:
    """NumPy's own edges, in the image's type, so that a value on an edge falls as it does in pyradiomics."""
    finite(np.array([lowest, highest]), "a filter")
    width, start = settings.bin_width, settings.bin_minimum
    if width is None:
        if start is not None:
            raise ValueError("binMinimum goes with binWidth, not with binCount")
        if lowest.dtype.kind == "f" and highest - lowest <= 2 * settings.bin_count * np.spacing(abs(highest)):
            lowest = highest  # flat but for rounding
        return np.histogram_bin_edges(np.array([lowest, highest]), settings.bin_count)[:-1]
    if lowest.dtype.kind != "f":
        lowest, highest = int(lowest), int(highest)
    if start is None:
        start = lowest if settings.convention == "ibsi" else lowest - lowest % width
    if (highest - start) / width >= MAX_LEVELS:
        raise ValueError(
            f"a binWidth of {width:g} cuts the values from {start:g} to {highest:g} into more than "
            f"{MAX_LEVELS} grey levels: widen the bins, or set binCount or normalize"
        )
    return np.arange(start, max(highest, start) + 2 * width, width)


@kernel
def _assign_levels(values: Image, edges: Floats, spans: Indices, levels: Levels, histogram: Counts) -> None:
    """Level n runs from edge n − 1 to edge n. A guess from the even spacing beats a search."""
    top = len(edges) - 1
    per_unit = (top - 2) / (edges[top - 1] - edges[1]) if top > 2 and edges[top - 1] > edges[1] else 0.0
    origin, one, at = edges[1] if per_unit else 0.0, np.uint64(1), np.uint64(0)
    for span in range(len(spans)):
        for voxel in range(spans[span, 0], spans[span, 1]):
            value = values[at]
            level = np.uint64(min(max((value - origin) * per_unit + 2, 1.0), top))
            while value < edges[level - one]:
                level -= one
            while value >= edges[level]:
                level += one
            levels[voxel] = level
            histogram[level] += 1
            at += one
