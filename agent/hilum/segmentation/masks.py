"""What a segmenter returns, and what its labels mean."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hilum.imaging.volume import Labels

CONSOLIDATION_HU = -350  # an opacity that is denser is no longer ground glass
UNTYPED_LABEL, EFFUSION_LABEL = 3, 4  # what a person may also draw among the opacities


class Lung(IntEnum):
    LEFT = 1
    RIGHT = 2


class Lobe(IntEnum):
    LEFT_UPPER = 1
    LEFT_LOWER = 2
    RIGHT_UPPER = 3
    RIGHT_MIDDLE = 4
    RIGHT_LOWER = 5

    @property
    def lung(self) -> Lung:
        return Lung.LEFT if self <= Lobe.LEFT_LOWER else Lung.RIGHT


LUNG_OF_LOBE = np.array([0, *(lobe.lung for lobe in Lobe)], np.uint8)


class Opacity(IntEnum):
    GROUND_GLASS = 1
    CONSOLIDATION = 2


@dataclass(frozen=True, eq=False)
class Masks:
    """Label maps on a volume's grid, with 0 for background.

    Every lung voxel has a lobe of its own side. Lobes and opacities lie inside the lungs. `doubts`
    are plain sentences on why the masks may be wrong; with any, the study counts as not assessed.
    """

    lungs: Labels
    lobes: Labels
    opacities: Labels
    doubts: tuple[str, ...] = ()

    def fault(self, shape: tuple[int, ...]) -> str | None:
        """How these masks break the rules above, for a volume of this shape."""
        for name, labels, kind in (
            ("lungs", self.lungs, Lung),
            ("lobes", self.lobes, Lobe),
            ("opacities", self.opacities, Opacity),
        ):
            if labels.shape != shape or labels.dtype != np.uint8:
                return f"the {name} are {labels.dtype} of shape {labels.shape}, not uint8 of shape {shape}"
            if labels.max() > len(kind):
                return f"the {name} have the unknown label {labels.max()}"
        if not np.array_equal(LUNG_OF_LOBE[self.lobes], self.lungs):
            return "the lobes do not fill the lung of their own side exactly"
        return None if self.lungs[self.opacities > 0].all() else "opacities lie outside the lungs"
