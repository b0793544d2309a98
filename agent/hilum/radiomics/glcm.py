"""Grey level co-occurrence: which levels lie next to which, in each direction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import EPS, Features, central_moment, entropy, mean, ratio
from hilum.radiomics.kernels import kernel
from hilum.radiomics.maximal_correlation import maximal_correlation
from hilum.radiomics.region import Counts, Floats, Indices, directions
from hilum.radiomics.weighting import merged, step_lengths

# The 13 directions of 2,048 levels. The formulas hold several arrays of this size.
_MAX_CELLS = 13 * 2049**2


def features(image: Discretised) -> Features:
    region, present, size, settings = image.region, image.present, len(image.histogram), image.settings
    ways = directions(image.axes, settings.distances)
    if len(ways) * size**2 > _MAX_CELLS:
        raise ValueError(
            f"{size - 1} grey levels in {len(ways)} directions are too many for the GLCM: "
            "use fewer bins or distances"
        )

    def count(steps: Indices) -> Counts:
        counted = np.zeros((size, len(steps), size), np.int64)
        _count_pairs(image.levels, region.spans, steps, counted)
        return counted.swapaxes(0, 1).take(present, 1).take(present, 2)

    pairs: NDArray[Any] = np.concatenate(image.in_parts(count, region.steps(ways)))
    if settings.symmetrical_glcm:
        pairs = pairs + pairs.transpose(0, 2, 1)
    if norm := settings.weighting_norm:
        pairs = merged(pairs, np.exp(-(step_lengths(ways, region.spacing, norm, 0) ** 2)))
    totals = pairs.sum(axis=(1, 2))
    matrix = pairs[totals > 0] / totals[totals > 0, None, None]
    values = _formulas(matrix, present)
    if "MCC" in settings.wanted("glcm"):  # it costs as much as the rest
        values["MCC"] = maximal_correlation(matrix)
    return values


def information_measures(joint: Any, marginal: Any, crossed: Any, independent: Any) -> tuple[Any, Any]:
    """Haralick's two, from the entropies that he calls HXY, max(HX, HY), HXY1 and HXY2."""
    return ratio(joint - crossed, marginal, 0), np.sqrt(1 - np.exp(-2 * np.maximum(independent - joint, 0)))


@kernel
def _count_pairs(levels: Levels, spans: Indices, steps: Indices, pairs: Counts) -> None:
    """Indexed (level, direction, level). With directions innermost, no count waits for the one before."""
    for span in range(len(spans)):
        for voxel in range(spans[span, 0], spans[span, 1]):
            level = levels[voxel]
            for direction in range(len(steps)):
                pairs[level, direction, levels[voxel + steps[direction]]] += 1


def _formulas(matrix: Floats, level: NDArray[np.intp]) -> Features:
    """`matrix` holds probabilities, indexed (direction, level, neighbour's level)."""
    top, count = level[-1], len(matrix)
    difference, total = np.arange(top, dtype=float), np.arange(2 * top + 1, dtype=float)
    p, px, py = matrix.reshape(count, len(level) ** 2), matrix.sum(axis=2), matrix.sum(axis=1)
    average, variance = mean(px, level), central_moment(px, level, 2)
    p_difference, p_total, sums = np.zeros((count, top)), np.zeros((count, len(total))), np.zeros((4, count))
    _sum_cells(matrix, level, average, mean(py, level), p_difference, p_total, sums)
    autocorrelation, covariance, energy, likeliest = sums

    spread = np.sqrt(variance * central_moment(py, level, 2))
    independent = (px[:, :, None] * py[:, None, :]).reshape(p.shape)
    joint_entropy, surprise = entropy(p), -np.log2(independent + EPS)
    imc1, imc2 = information_measures(
        joint_entropy, np.maximum(entropy(px), entropy(py)), mean(p, surprise), mean(independent, surprise)
    )
    return {
        "Autocorrelation": autocorrelation,
        "ClusterProminence": central_moment(p_total, total, 4),
        "ClusterShade": central_moment(p_total, total, 3),
        "ClusterTendency": central_moment(p_total, total, 2),
        "Contrast": mean(p_difference, difference**2),
        "Correlation": np.where(spread > 0, covariance / (spread + EPS), 1),
        "DifferenceAverage": mean(p_difference, difference),
        "DifferenceEntropy": entropy(p_difference),
        "DifferenceVariance": central_moment(p_difference, difference, 2),
        "Id": mean(p_difference, 1 / (1 + difference)),
        "Idm": mean(p_difference, 1 / (1 + difference**2)),
        "Idmn": mean(p_difference, 1 / (1 + (difference / top) ** 2)),
        "Idn": mean(p_difference, 1 / (1 + difference / top)),
        "Imc1": imc1,
        "Imc2": imc2,
        "InverseVariance": mean(p_difference[:, 1:], difference[1:] ** -2),
        "JointAverage": average,
        "JointEnergy": energy,
        "JointEntropy": joint_entropy,
        "MaximumProbability": likeliest,
        "SumAverage": mean(p_total, total),
        "SumEntropy": entropy(p_total),
        "SumSquares": variance,
    }


@kernel
def _sum_cells(
    matrix: Floats,
    level: NDArray[np.intp],
    mean_x: Floats,
    mean_y: Floats,
    p_difference: Floats,
    p_total: Floats,
    sums: Floats,
) -> None:
    """Pool the cells by difference and by sum of levels, and gather the four features that need each cell."""
    for way in range(len(matrix)):
        autocorrelation = covariance = energy = likeliest = 0.0
        for row, i in enumerate(level):
            for column, j in enumerate(level):
                p = matrix[way, row, column]
                p_difference[way, abs(i - j)] += p
                p_total[way, i + j] += p
                autocorrelation += p * (i * j)
                covariance += p * (i - mean_x[way]) * (j - mean_y[way])
                energy += p * p
                likeliest = max(likeliest, p)
        sums[0, way], sums[1, way], sums[2, way], sums[3, way] = (
            autocorrelation,
            covariance,
            energy,
            likeliest,
        )
