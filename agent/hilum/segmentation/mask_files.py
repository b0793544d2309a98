"""Masks that a person drew or corrected, as NIfTI files."""

from pathlib import Path

import numpy as np

from hilum.imaging.nifti import read_nifti
from hilum.imaging.pixels import TISSUE_ABOVE_HU
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import EFFUSION_LABEL, LUNG_OF_LOBE, Lobe, Lung

MIN_OWN_SIDE = 0.6  # of a lung; a single one can cross the midline
_OPACITIES = (EFFUSION_LABEL, "1 to 3 are opacity and 4 is effusion")
# Each mask's highest label, and what its labels mean.
MASKS = {
    "lungs": (len(Lung), "1 is the left lung and 2 the right"),
    "lobes": (len(Lobe), "1 and 2 are the left lobes and 3 to 5 the right"),
    "lesions": _OPACITIES,
    "opacities": _OPACITIES,  # as `hilum run` names it
    "tumour": (255, "labels end at 255"),
}


def read_mask(path: Path, kind: str, ct: Volume | None = None) -> Labels:
    """Raises ValueError, or what `read_nifti` does. With its CT, its grid and its sides are checked too."""
    highest, meaning = MASKS[kind]
    mask = read_nifti(path)[0]
    if ct and not (mask.hu.shape == ct.hu.shape and np.allclose(mask.affine, ct.affine, 1e-3, 0.01)):
        raise ValueError("It is not on the grid of its CT: its size, spacing, origin or axes differ")
    for label in (mask.hu.min(), mask.hu.max()):
        if not 0 <= label <= highest:
            raise ValueError(f"It has the label {label}, but {meaning}")
    labels = mask.hu.astype(np.uint8)
    if ct and kind in ("lungs", "lobes"):
        _check_sides(LUNG_OF_LOBE[labels] if kind == "lobes" else labels, ct)
    return labels


def _check_sides(sides: Labels, ct: Volume) -> None:
    if not sides.any():
        raise ValueError("It is empty")
    columns = np.arange(sides.shape[2])
    on_left = columns > np.average(columns, weights=(ct.hu > TISSUE_ABOVE_HU).sum(axis=(0, 1)))
    for side, own in ((Lung.LEFT, on_left), (Lung.RIGHT, ~on_left)):
        voxels = (sides == side).sum(axis=(0, 1))
        if voxels[own].sum() < MIN_OWN_SIDE * voxels.sum():
            raise ValueError(f"The label of the {side.name.lower()} lung is not on that side of the body")
