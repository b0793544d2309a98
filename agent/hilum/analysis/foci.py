"""Each connected opacity: its size, density, shape and place."""

from concurrent.futures import ThreadPoolExecutor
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
    lobes, opacities = masks.lobes[coarse].copy(), masks.opacities[coarse].copy()
    voxel_ml = spacing.prod() / 1000

    def foci_of(side: Labels) -> list[Focus]:
        if not opacities[side > 0].any():
            return []
        # A margin of one, but none beyond the scan: where that cuts the lung, there is no pleura.
        (tight,) = ndimage.find_objects(np.sign(side))
        box = tuple(slice(max(0, each.start - 1), each.stop + 1) for each in tight)
        lung, kinds = side[box], opacities[box] * (side[box] > 0)
        fissures = _fissures(lung)
        to_pleura = pool.submit(_nearest_outside, lung > 0, spacing)
        to_fissure = pool.submit(_nearest_outside, ~fissures, spacing) if fissures.any() else None
        sizes, (parts, _) = np.bincount(lung.ravel()), ndimage.label(kinds)
        foci = []
        for voxels in ndimage.value_indices(parts, ignore_value=0).values():
            if (ml := len(voxels[0]) * voxel_ml) >= MIN_FOCUS_ML:
                counts = np.bincount(lung[voxels])
                pleura = _distances(voxels, to_pleura.result(), spacing) - spacing.min() / 2
                focus = Focus(
                    ml=float(ml),
                    consolidation_share=float(np.mean(kinds[voxels] == Opacity.CONSOLIDATION)),
                    lobe=Lobe(int(counts.argmax())),
                    share_of_lobe=float(counts.max() / sizes[counts.argmax()]),
                    pleura_mm=float(pleura.min()),
                    fissure_mm=float(
                        _distances(voxels, to_fissure.result(), spacing).min() if to_fissure else np.inf
                    ),
                    peripheral_share=float(np.mean(pleura <= PERIPHERAL_MM)),
                    roundness=_roundness(np.transpose(voxels) * spacing, spacing),
                )
                foci.append(focus)
        return foci

    in_left = lobes <= Lobe.LEFT_LOWER.value
    with ThreadPoolExecutor(6) as pool:  # one for each lung, and for each of its two transforms
        left, right = pool.map(foci_of, (lobes * in_left, lobes * ~in_left))
    return tuple(sorted(left + right, key=lambda focus: -focus.ml))


def _nearest_outside(mask: NDArray[np.bool_], spacing: NDArray[np.float64]) -> NDArray[np.int32]:
    """Indexed (axis, z, y, x). The distances would cost as much again, and few are wanted."""
    return np.asarray(
        ndimage.distance_transform_edt(mask, spacing, return_distances=False, return_indices=True)
    )


def _distances(
    voxels: tuple[NDArray[np.intp], ...], nearest: NDArray[np.int32], spacing: NDArray[np.float64]
) -> NDArray[np.float64]:
    z, y, x = voxels
    return np.asarray(np.linalg.norm((nearest[:, z, y, x] - voxels) * spacing[:, None], axis=0))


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
