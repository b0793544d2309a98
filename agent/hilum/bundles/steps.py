"""The few operations that every fitted pipeline reduces to.

A bundle names these and holds their arrays, so it opens under any version of the libraries that trained it.
An operation's name, arguments and meaning are part of the stored format: add new ones, and change none.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

type Matrix = NDArray[np.float64]
type Index = NDArray[np.int64]

ROWS_AT_ONCE = 512  # bounds the matrices of distances


class Step(NamedTuple):
    operation: str
    arrays: Mapping[str, NDArray[Any]]

    @classmethod
    def of(cls, operation: str, **arrays: Any) -> Step:
        typed = {name: np.atleast_1d(values) for name, values in arrays.items()}
        kinds = {name: np.int64 if each.dtype.kind in "iub" else np.float64 for name, each in typed.items()}
        return cls(operation, {name: np.ascontiguousarray(typed[name], kinds[name]) for name in typed})


def run(steps: Iterable[Step], rows: Matrix) -> Matrix:
    blocks = np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
    for step in steps:
        blocks = [OPERATIONS[step.operation](block, **step.arrays) for block in blocks]
    return np.concatenate(blocks)


def _chained_fill(
    x: Matrix, start: Matrix, targets: Index, sources: Index, weights: Matrix, biases: Matrix, limit: Matrix
) -> Matrix:
    """MICE: each missing value starts at its column's median, and is regressed on the others in turn."""
    missing = np.isnan(x)
    x = np.where(missing, start, x)
    for target, source, weight, bias in zip(targets, sources, weights, biases, strict=True):
        rows = missing[:, target]
        x[rows, target] = (x[np.ix_(rows, source)] @ weight + bias).clip(-limit, limit)
    return x


def _squared_distances(x: Matrix, points: Matrix) -> Matrix:
    return np.maximum((x**2).sum(axis=1)[:, None] - 2 * x @ points.T + (points**2).sum(axis=1), 0)


def _of_nearest(combine: Callable[..., Matrix]) -> Callable[..., Matrix]:
    def operation(x: Matrix, points: Matrix, values: Matrix, count: Index) -> Matrix:
        nearest = np.argpartition(_squared_distances(x, points), count[0] - 1, axis=1)[:, : count[0]]
        return combine(values[nearest], axis=1)

    return operation


@numba.njit(cache=True, nogil=True, boundscheck=True)
def _trees(x: Matrix, roots: Index, nodes: Index, limits: Matrix, leaves: Matrix) -> Matrix:
    """The sum of the leaves reached. A node is (column, left, right); up to its limit, a row goes left.

    A leaf has no child after itself, so every walk ends, whatever a file holds.
    """
    sums = np.zeros((len(x), leaves.shape[1]))
    for root in roots:
        for row in range(len(x)):
            node = root
            while min(nodes[node, 1], nodes[node, 2]) > node:
                node = nodes[node, 1 if x[row, nodes[node, 0]] <= limits[node] else 2]
            for output in range(leaves.shape[1]):
                sums[row, output] += leaves[node, output]
    return sums


OPERATIONS: dict[str, Callable[..., Matrix]] = {
    "standardise": lambda x, mean, scale: (x - mean) / scale,
    "fill": lambda x, values: np.asarray(np.where(np.isnan(x), values, x)),
    "chained_fill": _chained_fill,
    "pick": lambda x, columns: x[:, columns],
    "linear": lambda x, weights, bias: x @ weights + bias,
    "relu": lambda x: np.maximum(x, 0),
    "gaussians": lambda x, means, variances: -0.5 * ((x[:, None] - means) ** 2 / variances).sum(axis=2),
    "rbf": lambda x, points, gamma: np.exp(-gamma * _squared_distances(x, points)),
    "mean_of_nearest": _of_nearest(np.mean),
    "median_of_nearest": _of_nearest(np.median),
    "round_to_float32": lambda x: x.clip(-3e38, 3e38).astype(np.float32).astype(np.float64),
    "trees": lambda x, **arrays: _trees(np.ascontiguousarray(x), **arrays),
    "log": lambda x, offset: np.log(x + offset),
    "softmax": lambda x: softmax(x, axis=1),
}
