"""Another segmenter's anatomy, completed with what only Hilum's own gives."""

import numpy as np
from scipy import ndimage

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import LUNG_OF_LOBE, Lobe, Lung, Masks
from hilum.segmentation.overlap import dice

MIN_AGREEMENT = 0.85  # Dice of each lung


def with_lobes(own: Masks, lobes: Labels) -> Masks:
    """Opacities are looked for only in Hilum's own lungs, so the two must largely agree."""
    lungs = LUNG_OF_LOBE[lobes]
    doubts = own.doubts
    if (agreement := min(dice(lungs == side, own.lungs == side) for side in Lung)) < MIN_AGREEMENT:
        doubts += (f"The chosen segmenter and Hilum's own disagree on a lung (Dice {agreement:.2f}).",)
    return Masks(lungs, lobes, own.opacities * (lungs > 0), doubts)


def with_lungs(own: Masks, lungs: Labels, volume: Volume) -> Masks:
    """Each voxel of `lungs` takes the nearest of Hilum's lobes on its side."""
    lobes = np.zeros_like(lungs)
    for side, box in zip(Lung, ndimage.find_objects(lungs, len(Lung)), strict=True):
        if box is None:
            continue
        known = own.lobes[box] * (own.lungs[box] == side)
        if known.any():
            nearest = ndimage.distance_transform_edt(known == 0, volume.spacing, False, return_indices=True)
            known = known[tuple(nearest)]
        else:  # then the two disagree, and the result is doubted
            known[:] = next(lobe for lobe in Lobe if lobe.lung == side)
        np.copyto(lobes[box], known, where=lungs[box] == side)
    return with_lobes(own, lobes)
