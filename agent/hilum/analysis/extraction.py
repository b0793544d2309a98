"""From a study to a row of named features: the one path for training tables and for the node."""

import math
from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

from hilum.segmentation.masks import Lobe

if TYPE_CHECKING:
    from hilum.analysis.study import Region, Study

PROVENANCE_COLUMN, EDITED_COLUMN = "hilum_extraction", "hilum_edited"
MEASURED, DENOISED = "measured_", "denoised_"
AUTOMATIC = "automatic_"  # the same feature before the masks were edited
MIN_REGION_ML = 0.5  # texture means nothing in less, so its features are missing

type RegionName = Literal[
    "lungs", "left_lung", "right_lung", "lobes", "opacities", "ground_glass", "consolidation"
]


class Extraction(BaseModel):
    """`radiomics` has the form of a pyradiomics parameter file. The region "lobes" stands for all five."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    regions: tuple[RegionName, ...]
    radiomics: dict[str, Any]
    measurements: bool
    denoise: bool | Literal["both"]

    def parts(self) -> Iterator[tuple[str, str, bool]]:
        """The prefix of its columns, the region, and whether it is denoised."""
        for denoise in (False, True) if self.denoise == "both" else (self.denoise,):
            for name in self.regions:
                for region in [lobe.name.lower() for lobe in Lobe] if name == "lobes" else [name]:
                    yield f"{DENOISED * denoise}{region}_", region, denoise

    def makes(self, column: str) -> bool:
        prefixes = [prefix for prefix, _, _ in self.parts()] + [MEASURED] * self.measurements
        return column.startswith(tuple(prefixes))


class Provenance(BaseModel):
    """All that shapes a table's values. Two rows can be compared only if theirs are equal."""

    model_config = ConfigDict(frozen=True)

    extraction: Extraction
    versions: dict[str, str]

    @classmethod
    def of(cls, extraction: Extraction, segmenter_version: str) -> Provenance:
        from hilum import radiomics

        versions = {"segmenter": segmenter_version, "radiomics": radiomics.VERSION}
        if extraction.denoise:
            versions["denoiser"] = _denoiser_version()
        return cls(extraction=extraction, versions=versions)

    def difference(self, other: Provenance) -> str | None:
        if self.extraction != other.extraction:
            return "other extraction settings"
        for name, version in self.versions.items():
            if other.versions.get(name) != version:
                return f"{name} version {version}, not {other.versions.get(name)}"
        return None


@cache
def _denoiser_version() -> str:
    from hilum.segmentation.denoising import Denoiser  # it imports torch

    return Denoiser("cpu").version


def feature_row(
    study: Study, extraction: Extraction, wanted: Collection[str] | None = None
) -> dict[str, float]:
    """Undefined features are left out. Regions in which nothing is `wanted` are not computed."""
    from hilum.radiomics import load_settings

    settings = load_settings(extraction.radiomics)
    row: dict[str, float | None] = dict(_measurements(study)) if extraction.measurements else {}
    for prefix, region, denoise in regions(study, extraction, wanted):
        if region.ml >= MIN_REGION_ML:
            row |= {prefix + key: value for key, value in region.radiomics(settings, denoise=denoise).items()}
    return {name: float(value) for name, value in row.items() if value is not None and math.isfinite(value)}


def regions(
    study: Study, extraction: Extraction, wanted: Collection[str] | None
) -> Iterator[tuple[str, Region, bool]]:
    for prefix, name, denoise in extraction.parts():
        if wanted is None or any(each.startswith(prefix) for each in wanted):
            yield prefix, study.regions[name], denoise


def _measurements(study: Study) -> Iterator[tuple[str, float | None]]:
    measured = study.measurements
    total = measured.total
    yield f"{MEASURED}opacity_percent", total.opacity_percent
    yield f"{MEASURED}ground_glass_percent", total.percent(total.ground_glass_ml)
    yield f"{MEASURED}consolidation_percent", total.percent(total.consolidation_ml)
    yield f"{MEASURED}infected_lobes", measured.infected_lobes
    for lobe, extent in measured.lobes.items():
        yield f"{MEASURED}{lobe.name.lower()}_opacity_percent", extent.opacity_percent
    for band, percent in measured.hu_bands.items():
        yield f"{MEASURED}hu_{band.replace('-', 'minus').replace(' ', '_')}_percent", percent
