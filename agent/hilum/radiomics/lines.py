"""Linear operators on lines of voxels. Resampling and most filters apply them along each axis in turn."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Floats


class Operator(Protocol):
    @property
    def size(self) -> int:
        """The length of the lines that it makes."""

    def __call__(self, columns: Floats) -> Floats:
        """Transform each column. It may overwrite them, unless it is `Taps`."""


@dataclass(frozen=True, eq=False)
class Taps:
    """Each output is a weighted sum of inputs. Both arrays are indexed (output, tap).

    The sum runs in tap order and in the weights' type on every device. A flat patch gives a rounding error
    for zero, whose sign picks the grey level, so only the same arithmetic gives the same features.
    """

    index: NDArray[np.intp]
    weights: NDArray[Any]

    @classmethod
    def sliding(cls, weights: ArrayLike, offsets: ArrayLike, size: int, dtype: DTypeLike = float) -> Self:
        """The same weights for each of `size` outputs, at these offsets from its index."""
        return cls(
            np.arange(size)[:, None] + np.asarray(offsets, np.intp),
            np.tile(np.asarray(weights, dtype), (size, 1)),
        )

    @property
    def size(self) -> int:
        return len(self.index)

    def __call__(self, columns: NDArray[Any]) -> NDArray[Any]:
        out = np.empty((self.size, columns.shape[1]), columns.dtype)
        _sum_taps(columns, self.index, self.weights, out)
        return out


@kernel
def _sum_taps(columns: Floats, index: NDArray[np.intp], weights: Floats, out: Floats) -> None:
    for i in range(len(out)):
        row, source, weight = out[i], columns[index[i, 0]], weights[i, 0]
        for j in range(len(row)):
            row[j] = weight * source[j]
        for tap in range(1, index.shape[1]):
            source, weight = columns[index[i, tap]], weights[i, tap]
            for j in range(len(row)):
                row[j] += weight * source[j]
