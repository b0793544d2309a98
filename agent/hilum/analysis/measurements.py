"""Volumes and involvement."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numba
import numpy as np
from numpy.typing import NDArray

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Lung, Masks, Opacity
from hilum.segmentation.pieces import Pieces

BAND_EDGES_HU = (-570, -470, -370, -270, -170, -70, 30, 60)
BAND_NAMES = (
    f"below {BAND_EDGES_HU[0]}",
    *(f"{low} to {high}" for low, high in pairwise(BAND_EDGES_HU)),
    f"{BAND_EDGES_HU[-1]} and above",
)
NOISE_FLOOR_PERCENT = 1.0  # a lobe with less than this counts as not involved
MIN_LESION_ML = 0.1
LOWEST_HU, HIGHEST_HU = -2048, 4095
_THREADS = 6


@dataclass(frozen=True)
class Extent:
    """How much of a lobe, a lung or both lungs is opaque. Shares are None where there is no lung."""

    ml: float
    ground_glass_ml: float
    consolidation_ml: float
    mean_hu: float | None

    @property
    def opacity_ml(self) -> float:
        return self.ground_glass_ml + self.consolidation_ml

    @property
    def opacity_percent(self) -> float | None:
        return self.percent(self.opacity_ml)

    @property
    def involved(self) -> bool:
        return (self.opacity_percent or 0) >= NOISE_FLOOR_PERCENT

    def percent(self, ml: float) -> float | None:
        return min(100.0, 100 * ml / self.ml) if self.ml else None


@dataclass(frozen=True)
class Measurements:
    total: Extent
    lungs: dict[Lung, Extent]
    lobes: dict[Lobe, Extent]
    hu_bands: dict[str, float]  # opacity in each band, as a percentage of both lungs
    lesion_count: int

    @property
    def infected_lobes(self) -> int:
        return sum(extent.involved for extent in self.lobes.values())


def measure(volume: Volume, masks: Masks) -> Measurements:
    def count(part: slice) -> NDArray[np.int64]:
        counts = np.zeros((len(Lobe) + 1, len(Opacity) + 1, HIGHEST_HU - LOWEST_HU + 1), np.int64)
        _count(volume.hu[part], masks.lobes[part], masks.opacities[part], counts)
        return counts

    step = -(-len(volume.hu) // _THREADS)
    with ThreadPoolExecutor(_THREADS + 1) as pool:
        lesions = pool.submit(Pieces, masks.opacities, corners=True)
        counts = np.sum(
            list(pool.map(count, (slice(z, z + step) for z in range(0, len(volume.hu), step)))), axis=0
        )
    levels = np.arange(LOWEST_HU, HIGHEST_HU + 1)

    def extent(lobes: list[Lobe]) -> Extent:
        histogram = counts[lobes].sum(axis=0)
        voxels = int(histogram.sum())
        _, ground_glass, consolidation = (histogram.sum(axis=1) * volume.voxel_ml).tolist()
        mean = float(histogram.sum(axis=0) @ levels / voxels) if voxels else None
        return Extent(voxels * volume.voxel_ml, ground_glass, consolidation, mean)

    bands = np.bincount(np.digitize(levels, BAND_EDGES_HU), counts[:, 1:].sum(axis=(0, 1)))
    return Measurements(
        total=extent(list(Lobe)),
        lungs={lung: extent([lobe for lobe in Lobe if lobe.lung is lung]) for lung in Lung},
        lobes={lobe: extent([lobe]) for lobe in Lobe},
        hu_bands=dict(zip(BAND_NAMES, (100 * bands / counts.sum()).tolist(), strict=True)),
        lesion_count=int((lesions.result().sizes * volume.voxel_ml >= MIN_LESION_ML).sum()),
    )


@numba.njit(nogil=True, cache=True)
def _count(hu: NDArray[np.int16], lobes: Labels, opacities: Labels, counts: NDArray[np.int64]) -> None:
    values, lobe_labels, opacity_labels = hu.ravel(), lobes.ravel(), opacities.ravel()
    for i in range(len(values)):
        if lobe_labels[i]:
            level = min(max(values[i], LOWEST_HU), HIGHEST_HU) - LOWEST_HU
            counts[lobe_labels[i], opacity_labels[i], level] += 1
