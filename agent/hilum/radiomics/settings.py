"""What a user chooses about an extraction."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

# The co-occurrence matrices grow with the square of this, and their eigenvalues with its cube.
MAX_BIN_COUNT = 1024


@dataclass(frozen=True)
class Settings:
    """How to resample and discretise.

    `voxel_mm` is the side of the cubic voxels to resample to, or None to keep the image's grid.
    `bin_count` equal bins span the region's values.
    """

    voxel_mm: float | None = 1.0
    bin_count: int = 64

    def __post_init__(self) -> None:
        if self.voxel_mm is not None and not is_length(self.voxel_mm):
            raise ValueError(f"voxel_mm must be a positive number or None, not {self.voxel_mm!r}")
        count: object = self.bin_count
        if isinstance(count, bool) or not isinstance(count, Integral) or not 0 < int(count) <= MAX_BIN_COUNT:
            raise ValueError(f"bin_count must be a whole number from 1 to {MAX_BIN_COUNT}, not {count!r}")


def is_length(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf
