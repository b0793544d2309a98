"""What a plugin sees: one decoded, segmented and measured series, shared by all plugins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hilum import radiomics
from hilum.analysis.coverage import Coverage
from hilum.analysis.measurements import Measurements
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Lung, Masks, Opacity

DEFAULT_RADIOMICS = radiomics.Settings()


class Region:
    """Part of a study. Its mask and its radiomics are computed when first asked for."""

    def __init__(self, image: _Image, select: Callable[[], NDArray[np.bool_]]) -> None:
        self._image = image
        self._select = select
        self._features: dict[tuple[radiomics.Settings, bool], dict[str, float]] = {}

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return _read_only(self._select())

    @property
    def ml(self) -> float:
        return float(np.count_nonzero(self.mask) * self._image.volume.voxel_ml)

    def radiomics(
        self, settings: radiomics.Settings = DEFAULT_RADIOMICS, *, denoise: bool = False
    ) -> dict[str, float]:
        """Features under pyradiomics' names; by default the 107 of the plain image, at 1 mm and 64 bins."""
        if (settings, denoise) not in self._features:
            volume = self._image.denoised if denoise else self._image.volume
            self._features[settings, denoise] = radiomics.extract(
                volume.hu, self.mask, volume.spacing, settings, device=self._image.device
            )
        return dict(self._features[settings, denoise])


@dataclass(eq=False)
class _Image:
    """What a study's regions share. It refers to none of them, so a study is freed without the collector."""

    volume: Volume
    device: str

    @cached_property
    def denoised(self) -> Volume:
        from hilum.segmentation.denoising import Denoiser  # it imports torch

        return Denoiser(self.device).denoise(self.volume)


class Study:
    """Arrays are read-only and indexed (z, y, x): towards the head, the back and the patient's left."""

    def __init__(
        self,
        volume: Volume,
        masks: Masks,
        measurements: Measurements,
        coverage: Coverage,
        device: str = "auto",
        segmenter: str = "",
    ) -> None:
        self.device = device
        self.segmenter = segmenter  # its version
        self.volume = volume
        self.masks = masks
        self.measurements = measurements
        self.coverage = coverage
        self.hu = _read_only(volume.hu)
        self.spacing = volume.spacing
        for labels in (masks.lungs, masks.lobes, masks.opacities):
            _read_only(labels)

        image = _Image(volume, device)

        def region(labels: Labels, label: int | None = None) -> Region:
            return Region(image, lambda: labels > 0 if label is None else labels == int(label))

        self.lungs = region(masks.lungs)
        self.left_lung = region(masks.lungs, Lung.LEFT)
        self.right_lung = region(masks.lungs, Lung.RIGHT)
        self.lobes = {lobe: region(masks.lobes, lobe) for lobe in Lobe}
        self.opacities = region(masks.opacities)
        self.ground_glass = region(masks.opacities, Opacity.GROUND_GLASS)
        self.consolidation = region(masks.opacities, Opacity.CONSOLIDATION)


def _read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.flags.writeable = False
    return array
