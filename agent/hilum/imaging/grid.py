"""The way from a source's pixel grid to a volume's, and the only way back."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Grid:
    """An even source grid. `affine` maps its (column, row, slice) index to LPS millimetres."""

    shape: tuple[int, int, int]
    affine: NDArray[np.float64]

    @property
    def _order(self) -> tuple[int, ...]:
        """The affine's columns that run nearest to x, y and z."""
        cosines = np.abs(self.affine[:3, :3]) / np.linalg.norm(self.affine[:3, :3], axis=0)
        return max(permutations(range(3)), key=lambda order: cosines[(0, 1, 2), order].sum())

    @property
    def _axes(self) -> list[int]:
        return [2 - column for column in reversed(self._order)]

    @property
    def _flips(self) -> tuple[int, ...]:
        return tuple(2 - axis for axis, column in enumerate(self._order) if self.affine[axis, column] < 0)

    @property
    def lps_affine(self) -> NDArray[np.float64]:
        affine = self.affine[:, [*self._order, 3]]
        for axis in self._flips:
            affine[:, 3] += affine[:, 2 - axis] * (self.shape[self._axes[axis]] - 1)
            affine[:, 2 - axis] *= -1
        return affine

    def to_lps[Scalar: np.generic](self, array: NDArray[Scalar]) -> NDArray[Scalar]:
        """A view of a (slice, row, column) array as (z, y, x)."""
        return np.flip(array.transpose(self._axes), self._flips)

    def to_source[Scalar: np.generic](self, array: NDArray[Scalar]) -> NDArray[Scalar]:
        """A view of a (z, y, x) array as (slice, row, column)."""
        return np.flip(array, self._flips).transpose(np.argsort(self._axes))
