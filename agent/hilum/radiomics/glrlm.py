"""Grey level run lengths: straight lines of one level, in each direction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics import size_matrix
from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import Features
from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Counts, Indices, Region, directions, ring
from hilum.radiomics.weighting import merged, step_lengths


def features(image: Discretised) -> Features:
    region, ways, norm = image.region, directions(image.axes), image.settings.weighting_norm
    lengths = np.arange(1, max(region.inside.shape) + 1)

    def count(steps: Indices) -> Counts:
        at_least = np.zeros((len(steps), len(image.histogram), len(lengths) + 1), np.int64)
        _count_runs(image.levels, region.spans, steps, ring(steps), at_least)
        return at_least

    at_least = np.concatenate(image.in_parts(count, region.steps(ways)))
    longest = np.count_nonzero(at_least.any(axis=1), axis=1)
    kept = [run > 1 or _has_extent(region, way) for run, way in zip(longest, ways, strict=True)]
    runs: NDArray[Any] = -np.diff(at_least[kept, :, : longest.max() + 1])
    if norm and len(runs):
        runs = merged(runs, step_lengths(ways[kept], region.spacing, norm, 1))
    return size_matrix.features(
        image,
        runs,
        lengths[: longest.max()],
        small="ShortRun",
        large="LongRun",
        size="RunLength",
        thing="Run",
        counted="Run",
    )


@kernel
def _count_runs(
    levels: Levels, spans: Indices, steps: Indices, places: NDArray[np.uint32], at_least: Counts
) -> None:
    """Count each voxel by its place in its run, which counts the runs that reach each length.

    Unlike following each run to its end, that needs no unpredictable branch.
    """
    wrap = np.uint64(len(places) - 1)
    for direction, step in enumerate(steps):
        matrix = at_least[direction]
        for span in range(len(spans)):
            for voxel in range(spans[span, 0], spans[span, 1]):
                level, before = levels[voxel], voxel - step
                place = np.uint32(places[before & wrap] * (levels[before] == level))
                places[voxel & wrap] = place + 1
                matrix[level, place] += 1


def _has_extent(region: Region, direction: NDArray[np.intp]) -> bool:
    """Whether any line in this direction meets two voxels. pyradiomics leaves out the other directions."""
    voxels = np.argwhere(region.mask)
    lines = voxels - voxels[:, [np.argmax(direction)]] * direction
    keys = (lines * (3 * max(region.mask.shape)) ** np.arange(3)).sum(axis=1)
    return len(np.unique(keys)) < len(voxels)
