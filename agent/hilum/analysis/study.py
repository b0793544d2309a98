"""What a plugin sees: one decoded, segmented and measured series, shared by all plugins."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hilum import radiomics
from hilum.analysis.coverage import Coverage
from hilum.analysis.measurements import Measurements
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Lung, Masks, Opacity

Scalar = TypeVar("Scalar", bound=np.generic)
DEFAULT_RADIOMICS = radiomics.Settings()


class Region:
    """Part of a study. Its mask and its radiomics are computed when first asked for."""

    def __init__(self, volume: Volume, select: Callable[[], NDArray[np.bool_]], device: str) -> None:
        self._volume = volume
        self._select = select
        self._device = device
        self._features: dict[radiomics.Settings, dict[str, float]] = {}

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return _read_only(self._select())

    @property
    def ml(self) -> float:
        return float(np.count_nonzero(self.mask) * self._volume.voxel_ml)

    def radiomics(self, settings: radiomics.Settings = DEFAULT_RADIOMICS) -> dict[str, float]:
        """Features under pyradiomics' names; by default the 107 of the plain image, at 1 mm and 64 bins."""
        if settings not in self._features:
            self._features[settings] = radiomics.extract(
                self._volume.hu, self.mask, self._volume.spacing, settings, device=self._device
            )
        return dict(self._features[settings])


class Study:
    """Arrays are read-only and indexed (z, y, x): towards the head, the back and the patient's left."""

    def __init__(
        self,
        volume: Volume,
        masks: Masks,
        measurements: Measurements,
        coverage: Coverage,
        device: str = "auto",
    ) -> None:
        self.volume = volume
        self.masks = masks
        self.measurements = measurements
        self.coverage = coverage
        self.hu = _read_only(volume.hu)
        self.spacing = volume.spacing
        for labels in (masks.lungs, masks.lobes, masks.opacities):
            _read_only(labels)

        def region(labels: Labels, label: int | None = None) -> Region:
            return Region(volume, lambda: labels > 0 if label is None else labels == int(label), device)

        self.lungs = region(masks.lungs)
        self.left_lung = region(masks.lungs, Lung.LEFT)
        self.right_lung = region(masks.lungs, Lung.RIGHT)
        self.lobes = {lobe: region(masks.lobes, lobe) for lobe in Lobe}
        self.opacities = region(masks.opacities)
        self.ground_glass = region(masks.opacities, Opacity.GROUND_GLASS)
        self.consolidation = region(masks.opacities, Opacity.CONSOLIDATION)


def _read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.flags.writeable = False
    return array
