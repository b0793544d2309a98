"""Each connected opacity: its size, density, shape and place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Masks, Opacity

GRID_MM = 2.5  # about; the masks are sampled, not interpolated
MIN_FOCUS_ML = 0.3
PERIPHERAL_MM = 10


@dataclass(frozen=True)
class Focus:
    """Distances are from its nearest part, and good to about 3 mm. Lobes and fissures are estimates.

    `roundness` is 1 for a ball, about 0.6 for half of one, and near 0 for a band or a branching shape.
    """

    ml: float
    consolidation_share: float
    lobe: Lobe  # that holds most of it
    share_of_lobe: float
    pleura_mm: float
    fissure_mm: float
    peripheral_share: float  # within PERIPHERAL_MM of the pleura
    roundness: float


def find_foci(volume: Volume, masks: Masks) -> tuple[Focus, ...]:
    steps = [max(1, round(GRID_MM / mm)) for mm in volume.spacing]
    spacing = np.multiply(steps, volume.spacing)
    coarse = tuple(slice(step // 2, None, step) for step in steps)
    lobes, opacities, voxel_ml = masks.lobes[coarse], masks.opacities[coarse], spacing.prod() / 1000
    sizes = np.bincount(lobes.ravel(), minlength=len(Lobe) + 1)
    foci = []
    for side in (lobes * (lobes <= Lobe.LEFT_LOWER), lobes * (lobes > Lobe.LEFT_LOWER)):
        if not opacities[side > 0].any():
            continue
        # A margin of one, but none beyond the scan: where that cuts the lung, there is no pleura.
        (tight,) = ndimage.find_objects(np.sign(side))
        box = tuple(slice(max(0, each.start - 1), each.stop + 1) for each in tight)
        lung, kinds = side[box], opacities[box] * (side[box] > 0)
        half = spacing.min() / 2
        pleura = ndimage.distance_transform_edt(lung > 0, spacing) - half
        fissures = _fissures(lung)
        fissure = (
            ndimage.distance_transform_edt(~fissures, spacing)
            if fissures.any()
            else np.full(lung.shape, np.inf)
        )
        parts, _ = ndimage.label(kinds)
        for voxels in ndimage.value_indices(parts, ignore_value=0).values():
            if (ml := len(voxels[0]) * voxel_ml) >= MIN_FOCUS_ML:
                counts = np.bincount(lung[voxels])
                focus = Focus(
                    ml=float(ml),
                    consolidation_share=float(np.mean(kinds[voxels] == Opacity.CONSOLIDATION)),
                    lobe=Lobe(int(counts.argmax())),
                    share_of_lobe=float(counts.max() / sizes[counts.argmax()]),
                    pleura_mm=float(pleura[voxels].min()),
                    fissure_mm=float(fissure[voxels].min()),
                    peripheral_share=float(np.mean(pleura[voxels] <= PERIPHERAL_MM)),
                    roundness=_roundness(np.transpose(voxels) * spacing, spacing),
                )
                foci.append(focus)
    return tuple(sorted(foci, key=lambda focus: -focus.ml))


def _fissures(lobes: Labels) -> NDArray[np.bool_]:
    border = np.zeros(lobes.shape, bool)
    for axis in range(3):
        each, marks = np.moveaxis(lobes, axis, 0), np.moveaxis(border, axis, 0)
        marks[1:] |= (each[1:] != each[:-1]) & (each[1:] > 0) & (each[:-1] > 0)
    return border


def _roundness(points: NDArray[np.float64], spacing: NDArray[np.float64]) -> float:
    """The spread of a ball of its volume, over its own spread along its longest axis."""
    radius = np.cbrt(len(points) * spacing.prod() * 3 / (4 * np.pi))
    spread = np.cov(points.T, bias=True) + np.diag(spacing**2 / 12)
    return min(1.0, float(radius**2 / 5 / np.linalg.eigvalsh(spread)[-1]))
