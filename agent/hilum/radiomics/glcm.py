"""Grey level co-occurrence: which levels lie next to which, in each direction."""

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import EPS, Features, central_moment, entropy, mean, ratio
from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Counts, Floats, Indices


def features(image: Discretised) -> Features:
    region, present, size = image.region, image.present, len(image.histogram)
    pairs = np.zeros((len(region.steps), size, size), np.int64)
    _count_pairs(image.levels, region.spans, region.steps, pairs)
    pairs = pairs[:, present[:, None], present]
    pairs = pairs[pairs.any(axis=(1, 2))]
    pairs = pairs + pairs.transpose(0, 2, 1)
    return _formulas(pairs / pairs.sum(axis=(1, 2), keepdims=True), present)


@kernel
def _count_pairs(levels: Levels, spans: Indices, steps: Indices, pairs: Counts) -> None:
    for direction, step in enumerate(steps):
        matrix = pairs[direction]
        for span in range(len(spans)):
            for voxel in range(spans[span, 0], spans[span, 1]):
                matrix[levels[voxel], levels[voxel + step]] += 1


def _formulas(matrix: Floats, level: NDArray[np.intp]) -> Features:
    """`matrix` holds symmetric probabilities, indexed (direction, level, level)."""
    top = level[-1]
    i, j = np.repeat(level, len(level)), np.tile(level, len(level))
    p, p_level = matrix.reshape(len(matrix), len(i)), matrix.sum(axis=2)
    independent = (p_level[:, :, None] * p_level[:, None, :]).reshape(p.shape)
    difference, total = np.arange(top, dtype=float), np.arange(2 * top + 1, dtype=float)
    p_difference, p_total = _pool(p, np.abs(i - j), len(difference)), _pool(p, i + j, len(total))

    average, variance = mean(p_level, level), central_moment(p_level, level, 2)
    covariance = mean(p, (i - average[:, None]) * (j - average[:, None]))
    joint_entropy = entropy(p)
    information = np.maximum(entropy(independent) - joint_entropy, 0)
    return {
        "Autocorrelation": mean(p, i * j),
        "ClusterProminence": central_moment(p_total, total, 4),
        "ClusterShade": central_moment(p_total, total, 3),
        "ClusterTendency": central_moment(p_total, total, 2),
        "Contrast": mean(p_difference, difference**2),
        "Correlation": ratio(covariance, variance, 1),
        "DifferenceAverage": mean(p_difference, difference),
        "DifferenceEntropy": entropy(p_difference),
        "DifferenceVariance": central_moment(p_difference, difference, 2),
        "Id": mean(p_difference, 1 / (1 + difference)),
        "Idm": mean(p_difference, 1 / (1 + difference**2)),
        "Idmn": mean(p_difference, 1 / (1 + (difference / top) ** 2)),
        "Idn": mean(p_difference, 1 / (1 + difference / top)),
        "Imc1": ratio(joint_entropy - entropy(p, independent), entropy(p_level), 0),
        "Imc2": np.sqrt(1 - np.exp(-2 * information)),
        "InverseVariance": mean(p_difference[:, 1:], difference[1:] ** -2),
        "JointAverage": average,
        "JointEnergy": mean(p, p),
        "JointEntropy": joint_entropy,
        "MCC": _maximal_correlation(matrix, independent.reshape(matrix.shape)),
        "MaximumProbability": p.max(axis=1),
        "SumAverage": mean(p_total, total),
        "SumEntropy": entropy(p_total),
        "SumSquares": variance,
    }


def _pool(p: Floats, group: NDArray[np.intp], groups: int) -> Floats:
    """Add up each direction's probabilities by group."""
    index = np.arange(len(p))[:, None] * groups + group
    return np.bincount(index.ravel(), p.ravel(), len(p) * groups).astype(float).reshape(len(p), groups)


def _maximal_correlation(matrix: Floats, independent: Floats) -> Floats:
    if matrix.shape[1] == 1:
        return np.ones(1)
    # EPS makes this matrix lose its symmetric form, and in a whole lung it matters to rare levels.
    q = np.einsum("dik,djk->dij", matrix / (independent + EPS), matrix)
    second = np.sort(np.linalg.eigvals(q).real)[:, -2]
    # With a few hundred levels LAPACK uses threads, and its last bits vary with their number. Drop them.
    return np.asarray(np.sqrt(np.maximum(second, 0)).astype(np.float32), np.float64)
