"""Each voxel against its neighbours: grey level dependence and neighbouring grey tone difference."""

import numpy as np

from hilum.radiomics import size_matrix
from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import Features, central_moment, ratio
from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Counts, Floats, Indices, directions

_COARSENESS_WHEN_FLAT = 1e6


def features(image: Discretised) -> dict[str, Features]:
    """The GLDM and NGTDM classes, which come from one pass."""
    steps = image.region.steps(directions(image.axes, image.settings.distances))
    sizes = np.arange(1, 2 * len(steps) + 2)  # a voxel depends on itself

    def count(spans: Indices) -> Counts:
        counts = np.zeros((2, len(image.histogram), len(sizes)), np.int64)
        _count_neighbours(image.levels, spans, steps, image.settings.gldm_a, counts[0], counts[1])
        return counts

    dependences, differences = np.sum(image.in_parts(count, image.region.spans), axis=0)
    return {
        "gldm": size_matrix.features(
            image,
            dependences[None],
            sizes,
            small="SmallDependence",
            large="LargeDependence",
            size="Dependence",
            thing="Dependence",
            counted="",
        ),
        "ngtdm": _ngtdm(image, (differences[:, 1:] / sizes[:-1]).sum(axis=1)),
    }


@kernel
def _count_neighbours(
    levels: Levels, spans: Indices, steps: Indices, alpha: int, dependences: Counts, differences: Counts
) -> None:
    """Differences from the neighbours' mean are kept times, and by, their number, so they stay whole."""
    for span in range(len(spans)):
        for voxel in range(spans[span, 0], spans[span, 1]):
            level = levels[voxel]
            alike = inside = total = 0
            for direction in range(len(steps)):
                for other in (levels[voxel - steps[direction]], levels[voxel + steps[direction]]):
                    alike += (abs(np.int64(other) - np.int64(level)) <= alpha) & (other != 0)
                    inside += other != 0
                    total += other
            dependences[level, alike] += 1
            differences[level, inside] += abs(level * inside - total)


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
