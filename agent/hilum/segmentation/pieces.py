"""The connected pieces of a mask, found from its runs along x: many times faster than labelling voxels."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hilum.imaging.volume import Labels
from hilum.segmentation.overlap import Mask

Integers = NDArray[np.int64]


class Pieces:
    """Of the voxels that are not zero, joined by faces or also by edges and `corners`.

    `sizes` counts the voxels of each piece. The methods take and give one truth value for each.
    """

    def __init__(self, mask: Mask | Labels, *, corners: bool = False) -> None:
        self._shape = mask.shape
        rows = np.ascontiguousarray(mask).view(np.uint8).reshape(-1, mask.shape[2])
        self._runs, first = _find_runs(rows)
        roots = _join_runs(self._runs, first, mask.shape[1], mask.shape[2], int(corners))
        self._piece = (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]
        self.sizes = np.bincount(self._piece, self._runs[:, 1] - self._runs[:, 0]).astype(np.int64)

    def mask_of(self, chosen: Mask) -> Mask:
        mask = np.zeros(self._shape, bool)
        _fill(mask.ravel(), self._runs[chosen[self._piece]])
        return mask

    def meeting(self, mask: Mask) -> Mask:
        met = np.zeros(len(self.sizes), bool)
        met[self._piece[_meet(mask.ravel(), self._runs)]] = True
        return met


@njit(nogil=True, cache=True)
def _find_runs(rows: Labels) -> tuple[Integers, Integers]:
    """The start and the stop of each run as flat indices, and the first run of each row."""
    width = rows.shape[1]
    first = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows)):
        row, starts = rows[i], np.int32(rows[i, 0] != 0)
        for x in range(width - 1):
            starts = np.int32(starts + ((row[x] == 0) & (row[x + 1] != 0)))
        first[i + 1] = first[i] + starts
    runs = np.empty((first[-1], 2), np.int64)
    for i in range(len(rows)):
        row, x = rows[i], 0
        for run in range(first[i], first[i + 1]):
            while not row[x]:
                x += 1
            runs[run, 0] = i * width + x
            while x < width and row[x]:
                x += 1
            runs[run, 1] = i * width + x
    return runs, first


@njit(nogil=True, cache=True)
def _join_runs(runs: Integers, first: Integers, height: int, width: int, slack: int) -> Integers:
    """Union-find, which gives each run the first run of its piece. With a `slack` of one, corners touch."""
    parent = np.arange(len(runs))
    for row in range(len(first) - 1):
        for back, aside in ((0, -1), (1, 0), (1, -1), (1, 1)):
            other = row - back * height + aside
            if other < 0 or not 0 <= row % height + aside < height or (back and aside and not slack):
                continue
            a, b, shift = first[row], first[other], (row - other) * width
            while a < first[row + 1] and b < first[other + 1]:
                start, stop = runs[b, 0] + shift, runs[b, 1] + shift
                if runs[a, 0] < stop + slack and start < runs[a, 1] + slack:
                    one, two = _root(parent, a), _root(parent, b)
                    parent[max(one, two)] = min(one, two)
                if runs[a, 1] < stop:
                    a += 1
                else:
                    b += 1
    for run in range(len(runs)):  # a parent always comes before its children
        parent[run] = parent[parent[run]]
    return parent


@njit(nogil=True, cache=True, inline="always")
def _root(parent: Integers, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


@njit(nogil=True, cache=True)
def _fill(flat: Mask, runs: Integers) -> None:
    for run in range(len(runs)):
        flat[runs[run, 0] : runs[run, 1]] = True


@njit(nogil=True, cache=True)
def _meet(flat: Mask, runs: Integers) -> Mask:
    met = np.zeros(len(runs), np.bool_)
    for run in range(len(runs)):
        met[run] = flat[runs[run, 0] : runs[run, 1]].any()
    return met
