"""Haralick's maximal correlation coefficient: the root of the second eigenvalue of his matrix Q."""

import numpy as np

from hilum.radiomics.distributions import EPS, ratio
from hilum.radiomics.region import Floats

# pyradiomics adds EPS to each product of marginal probabilities. Above this, that moves no eigenvalue.
_NEGLIGIBLE_FROM = 1e8 * EPS


def maximal_correlation(matrix: Floats) -> Floats:
    """`matrix` holds probabilities, indexed (direction, level, neighbour's level)."""
    if matrix.shape[1] == 1:
        return np.ones(1)
    px, py = matrix.sum(axis=2), matrix.sum(axis=1)
    independent = px[:, :, None] * py[:, None, :]
    if px.min(where=px > 0, initial=1) * py.min(where=py > 0, initial=1) > _NEGLIGIBLE_FROM:
        # Q is then similar to a symmetric matrix, whose eigenvalues are several times cheaper.
        scaled = ratio(matrix, np.sqrt(independent), 0)
        second = np.linalg.eigvalsh(scaled @ scaled.transpose(0, 2, 1))[:, -2]
    else:  # rare levels in a whole lung
        q = np.einsum("dik,djk->dij", matrix / (independent + EPS), matrix)
        second = np.sort(np.linalg.eigvals(q).real)[:, -2]
    # With a few hundred levels LAPACK uses threads, and its last bits vary with their number. Drop them.
    return np.asarray(np.sqrt(np.maximum(second, 0)).astype(np.float32), np.float64)
