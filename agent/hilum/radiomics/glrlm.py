"""Grey level run lengths: straight lines of one level, in each direction."""

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics import size_matrix
from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import Features
from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import DIRECTIONS, Counts, Indices, Region


def features(image: Discretised) -> Features:
    region = image.region
    lengths = np.arange(1, max(region.mask.shape))
    at_least = np.zeros((len(region.steps), len(image.histogram), len(lengths) + 1), np.int64)
    _count_runs(image.levels, region.spans, region.steps, np.zeros(region.ring_size(), np.uint32), at_least)
    runs = -np.diff(at_least)
    kept = [
        matrix[:, 1:].any() or _has_extent(region, direction)
        for matrix, direction in zip(runs, DIRECTIONS, strict=True)
    ]
    return size_matrix.features(
        image,
        runs[kept],
        lengths,
        small="ShortRun",
        large="LongRun",
        size="RunLength",
        thing="Run",
        counted="Run",
    )


@kernel
def _count_runs(
    levels: Levels, spans: Indices, steps: Indices, ring: NDArray[np.uint32], at_least: Counts
) -> None:
    """Count each voxel by its place in its run, which counts the runs that reach each length.

    Unlike following each run to its end, that needs no unpredictable branch.
    """
    wrap = np.uint64(len(ring) - 1)
    for direction, step in enumerate(steps):
        matrix = at_least[direction]
        for span in range(len(spans)):
            for voxel in range(spans[span, 0], spans[span, 1]):
                level, before = levels[voxel], voxel - step
                place = np.uint32(ring[before & wrap] * (levels[before] == level))
                ring[voxel & wrap] = place + 1
                matrix[level, place] += 1


def _has_extent(region: Region, direction: NDArray[np.intp]) -> bool:
    """Whether any line in this direction meets two voxels. pyradiomics leaves out the other directions."""
    voxels = np.argwhere(region.mask)
    lines = voxels - voxels[:, [np.argmax(direction)]] * direction
    keys = (lines * (3 * max(region.mask.shape)) ** np.arange(3)).sum(axis=1)
    return len(np.unique(keys)) < len(voxels)
