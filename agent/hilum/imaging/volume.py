"""The one geometry that every stage works in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

AIR_HU = -1024

Labels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Volume:
    """A CT volume in Hounsfield units.

    `hu` is indexed (z, y, x), each axis as near as flips and swaps can bring it to LPS: x runs to the
    patient's left, y to the back and z to the head. `affine` maps an (x, y, z) index to LPS millimetres.
    It is the true one, so it is sheared under gantry tilt.
    """

    hu: NDArray[np.int16]
    affine: NDArray[np.float64]

    @property
    def spacing(self) -> tuple[float, float, float]:
        """Millimetres per voxel as (z, y, x), with z measured at right angles to the slices."""
        x, y = np.linalg.norm(self.affine[:3, :2], axis=0)
        return float(1000 * self.voxel_ml / (x * y)), float(y), float(x)

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])) / 1000)
