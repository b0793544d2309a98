"""From intensities to grey levels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.region import Counts, Floats, Image, Region

Levels = NDArray[np.uint16]


@dataclass(frozen=True, eq=False)
class Discretised:
    """One image within one region.

    `intensities` are the distinct values, ascending, and `counts` their voxels. `levels` is flat, on the
    region's grid: 0 outside, and from 1 inside. `histogram` counts the voxels of each level.
    """

    region: Region
    intensities: Floats
    counts: Counts
    levels: Levels
    histogram: Counts

    @property
    def present(self) -> NDArray[np.intp]:
        """The grey levels that occur."""
        return np.flatnonzero(self.histogram)


def discretise(image: Image, region: Region, bin_count: int) -> Discretised:
    values = region.values(image)
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        # So few values are possible that counting and a look-up table beat sorting and searching.
        codes = values.view(f"u{values.itemsize}")
        tally = np.bincount(codes)
        seen = np.flatnonzero(tally)
        seen = seen[np.argsort(seen.astype(values.dtype))]
        intensities, counts = seen.astype(values.dtype), tally[seen]
        edges = _lower_edges(intensities, bin_count)
        table = np.zeros(len(tally), np.uint16)
        table[seen] = np.digitize(intensities, edges)
        inside = table[codes]
    else:
        intensities, counts = np.unique(values, return_counts=True)
        edges = _lower_edges(intensities, bin_count)
        inside = np.digitize(values, edges).astype(np.uint16)
    levels = np.zeros(region.mask.size, np.uint16)
    levels[region.mask.ravel()] = inside
    histogram = np.bincount(np.digitize(intensities, edges), counts).astype(np.int64)
    return Discretised(region, intensities.astype(np.float64), counts, levels, histogram)


def _lower_edges(intensities: Image, bin_count: int) -> Image:
    """NumPy's own edges, in the image's type, so that a value on an edge falls as it does in pyradiomics."""
    return np.histogram_bin_edges(intensities, bin_count)[:-1]
