"""Each voxel against its 26 neighbours: grey level dependence and neighbouring grey tone difference."""

import numpy as np

from hilum.radiomics import size_matrix
from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import Features, central_moment, ratio
from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Counts, Floats, Indices

_COARSENESS_WHEN_FLAT = 1e6


def features(image: Discretised) -> dict[str, Features]:
    """The GLDM and NGTDM classes, which come from one pass."""
    dependences, differences = np.zeros((2, len(image.histogram), 27), np.int64)
    _count_neighbours(image.levels, image.region.spans, image.region.steps, dependences, differences)
    return {
        "gldm": _gldm(image, dependences),
        "ngtdm": _ngtdm(image, (differences[:, 1:] / np.arange(1, 27)).sum(axis=1)),
    }


@kernel
def _count_neighbours(
    levels: Levels, spans: Indices, steps: Indices, dependences: Counts, differences: Counts
) -> None:
    """Differences from the neighbours' mean are kept times, and by, their number, so they stay whole."""
    for span in range(len(spans)):
        for voxel in range(spans[span, 0], spans[span, 1]):
            level = levels[voxel]
            alike = inside = total = 0
            for direction in range(13):
                for other in (levels[voxel - steps[direction]], levels[voxel + steps[direction]]):
                    alike += other == level
                    inside += other != 0
                    total += other
            dependences[level, alike] += 1
            differences[level, inside] += abs(level * inside - total)


def _gldm(image: Discretised, dependences: Counts) -> Features:
    values = size_matrix.features(
        image,
        dependences[None],
        np.arange(1, 28),  # a voxel depends on itself
        small="SmallDependence",
        large="LargeDependence",
        size="Dependence",
        thing="Dependence",
        counted="",
    )
    # pyradiomics omits these two: one is always 1, and the other is the first-order uniformity.
    del values["DependencePercentage"], values["GrayLevelNonUniformityNormalized"]
    return values


def _ngtdm(image: Discretised, differences: Floats) -> Features:
    i, voxels = image.present, image.region.voxel_count
    p, s = image.histogram[i] / voxels, differences[i]
    weighted, gap, p_either = p * s, np.abs(i[:, None] - i), p[:, None] + p
    return {
        "Busyness": ratio(weighted.sum(), np.abs((i * p)[:, None] - i * p).sum(), 0),
        "Coarseness": ratio(1, weighted.sum(), _COARSENESS_WHEN_FLAT),
        "Complexity": (gap * (weighted[:, None] + weighted) / p_either).sum() / voxels,
        "Contrast": ratio(2 * central_moment(p, i, 2) * s.sum() / voxels, len(i) * (len(i) - 1), 0),
        "Strength": ratio((p_either * gap**2).sum(), s.sum(), 0),
    }
