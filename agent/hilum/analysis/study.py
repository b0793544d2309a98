"""What a plugin sees: one decoded, segmented and measured series, shared by all plugins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hilum import radiomics
from hilum.analysis.coverage import Coverage
from hilum.analysis.fallback import or_on_cpu
from hilum.analysis.foci import Focus, find_foci
from hilum.analysis.image_quality import ENHANCED_HU, Artefacts, blood_hu, find_artefacts
from hilum.analysis.measurements import Measurements
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Lung, Masks, Opacity

DEFAULT_RADIOMICS = radiomics.Settings()

type Extractor = Callable[[Region, radiomics.Settings, bool], dict[str, float]]


@dataclass(frozen=True)
class Acquisition:
    """What the header says. NIfTI has only a thickness, which is its step."""

    thickness_mm: float
    kernel: Literal["soft", "sharp"] | None = None
    contrast_agent: bool = False


class Region:
    """Part of a study. Its mask and its radiomics are computed when first asked for."""

    def __init__(
        self, name: str, select: Callable[[], NDArray[np.bool_]], voxel_ml: float, extract: Extractor
    ) -> None:
        self.name = name
        self._select = select
        self._voxel_ml = voxel_ml
        self._extract = extract
        self._features: dict[tuple[radiomics.Settings, bool], dict[str, float]] = {}

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return _read_only(self._select())

    @property
    def ml(self) -> float:
        return float(np.count_nonzero(self.mask) * self._voxel_ml)

    def radiomics(
        self, settings: radiomics.Settings = DEFAULT_RADIOMICS, *, denoise: bool = False
    ) -> dict[str, float]:
        """Features under pyradiomics' names; by default the 107 of the plain image, at 1 mm and 64 bins."""
        if (settings, denoise) not in self._features:
            self._features[settings, denoise] = self._extract(self, settings, denoise)
        return dict(self._features[settings, denoise])


@dataclass(eq=False)
class _Image:
    """What a study's regions share. It refers to none of them, so a study is freed without the collector."""

    volume: Volume
    device: str

    @cached_property
    def denoised(self) -> Volume:
        from hilum.segmentation.denoising import Denoiser  # it imports torch

        return or_on_cpu(self.device, lambda name: Denoiser(name).denoise(self.volume))

    def extract(self, region: Region, settings: radiomics.Settings, denoise: bool) -> dict[str, float]:
        volume = self.denoised if denoise else self.volume
        extract = partial(radiomics.extract, volume.hu, region.mask, volume.spacing, settings)
        return or_on_cpu(self.device, lambda name: extract(device=name))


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
        acquisition: Acquisition | None = None,
        clinical: Mapping[str, float] | None = None,
        *,
        radiomics: Extractor | None = None,
    ) -> None:
        self.volume = volume
        self.masks = masks
        self.measurements = measurements
        self.coverage = coverage
        self.device = device
        self.segmenter = segmenter  # its version
        self.acquisition = acquisition or Acquisition(volume.spacing[0])
        self.clinical = MappingProxyType(dict(clinical or {}))
        self.hu = _read_only(volume.hu)
        self.spacing = volume.spacing
        self.regions: dict[str, Region] = {}
        self._extract = radiomics or _Image(volume, device).extract
        for labels in (masks.lungs, masks.lobes, masks.opacities):
            _read_only(labels)

        def region(name: str, labels: Labels, label: int | None = None) -> Region:
            def select() -> NDArray[np.bool_]:
                return labels > 0 if label is None else labels == int(label)

            return self.regions.setdefault(name, Region(name, select, volume.voxel_ml, self._extract))

        self.lungs = region("lungs", masks.lungs)
        self.left_lung = region("left_lung", masks.lungs, Lung.LEFT)
        self.right_lung = region("right_lung", masks.lungs, Lung.RIGHT)
        self.lobes = {lobe: region(lobe.name.lower(), masks.lobes, lobe) for lobe in Lobe}
        self.opacities = region("opacities", masks.opacities)
        self.ground_glass = region("ground_glass", masks.opacities, Opacity.GROUND_GLASS)
        self.consolidation = region("consolidation", masks.opacities, Opacity.CONSOLIDATION)

    def region(self, mask: ArrayLike) -> Region:
        """Any other part, from a mask of the study's shape."""
        own = np.array(mask, bool)
        if own.shape != self.hu.shape:
            raise ValueError(f"The mask has the shape {own.shape}, not the study's {self.hu.shape}.")
        return Region("", lambda: own, self.volume.voxel_ml, self._extract)

    @cached_property
    def foci(self) -> tuple[Focus, ...]:
        """The connected opacities, the largest first."""
        return find_foci(self.volume, self.masks)

    @cached_property
    def artefacts(self) -> Artefacts:
        return find_artefacts(self.volume, self.masks.lungs)

    @cached_property
    def contrast(self) -> bool:
        """By the blood's density, since headers lose the agent or name one for the whole study."""
        blood = blood_hu(self.volume, self.masks.lungs)
        return (
            self.acquisition.contrast_agent
            if blood is None
            else blood > ENHANCED_HU[self.acquisition.contrast_agent]
        )

    def parts(self) -> tuple[Any, ...]:
        """What makes an equal study."""
        names = ("volume", "masks", "measurements", "coverage", "device", "segmenter", "acquisition")
        return *(getattr(self, name) for name in names), dict(self.clinical)


def _read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.flags.writeable = False
    return array
