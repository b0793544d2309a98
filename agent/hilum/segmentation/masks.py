"""What a segmenter returns, and what its labels mean."""

from dataclasses import dataclass
from enum import IntEnum

from hilum.imaging.volume import Labels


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


class Opacity(IntEnum):
    GROUND_GLASS = 1
    CONSOLIDATION = 2


@dataclass(frozen=True, eq=False)
class Masks:
    """Label maps on a volume's grid, with 0 for background.

    Every lung voxel has a lobe of its own side. Lobes and opacities lie inside the lungs.
    """

    lungs: Labels
    lobes: Labels
    opacities: Labels
