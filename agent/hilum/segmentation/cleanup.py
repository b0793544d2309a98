"""Rules that remove what anatomy does not allow from the networks' masks."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hilum.imaging.volume import Labels
from hilum.segmentation.masks import Lung
from hilum.segmentation.overlap import Mask
from hilum.segmentation.pieces import Pieces

MIN_PIECE_SHARE = 0.1  # of the largest piece of the same lung
MIN_LUNG_SHARE = 0.02  # of the largest piece of either lung
MIN_OPACITY_ML = 0.1
GAS_HU = -970  # even emphysematous lung has a median above this
BULLA_HU = -750
WALL_HU = -400
MIN_WALL_SHARE = 0.5


def keep_lung_tissue(sides: Labels, hu: NDArray[np.float32]) -> Labels:
    """Drop pieces that hold only gas, or that no body wall surrounds: phantoms, foam, clothing."""
    pieces, _ = ndimage.label(sides)
    kept = np.zeros_like(sides)
    for number, (z, _, _) in enumerate(ndimage.find_objects(pieces), start=1):
        piece = pieces[z] == number
        near = ndimage.maximum_filter(piece, (1, 3, 3))
        wall = hu[z][ndimage.maximum_filter(near, (1, 3, 3)) & ~near]
        if np.median(hu[z][piece]) > GAS_HU and (wall > WALL_HU).sum() >= MIN_WALL_SHARE * wall.size:
            kept[z][piece] = sides[z][piece]
    return kept


def keep_main_pieces(sides: Labels) -> Labels:
    """Keep the large pieces of each lung. A small piece joins the other lung if it touches it."""
    by_side = {side: Pieces(sides == side.value) for side in Lung}
    largest = {side: pieces.sizes.max(initial=0) for side, pieces in by_side.items()}
    kept, stray = np.zeros_like(sides), {}
    for side, pieces in by_side.items():
        least = max(MIN_PIECE_SHARE * largest[side], MIN_LUNG_SHARE * max(largest.values()))
        stray[side] = pieces.sizes < least
        kept[pieces.mask_of(~stray[side])] = side
    for side, pieces in by_side.items():
        other = Lung.LEFT + Lung.RIGHT - side
        if stray[side].any():
            kept[pieces.mask_of(stray[side] & pieces.meeting(_grown(kept == other)))] = other
    return kept


def fill_bullae(sides: Labels, hu: NDArray[np.float32]) -> None:
    """In place, fill air that has the same lung above and below it. Without vessels it passes for gas."""
    air = (sides == 0) & (hu < BULLA_HU)
    upwards, downwards = sides.copy(), sides.copy()
    for z in range(1, len(sides)):
        np.copyto(upwards[z], upwards[z - 1], where=air[z])
        np.copyto(downwards[-z - 1], downwards[-z], where=air[-z - 1])
    np.copyto(sides, upwards, where=upwards == downwards)


def drop_specks(opacity: Mask, voxel_ml: float) -> Mask:
    pieces = Pieces(opacity)
    return pieces.mask_of(pieces.sizes * voxel_ml >= MIN_OPACITY_ML)


def _grown(mask: Mask) -> Mask:
    """Dilation by one voxel along each axis, many times faster than SciPy's."""
    grown = mask.copy()
    for axis in range(mask.ndim):
        source, target = np.moveaxis(mask, axis, 0), np.moveaxis(grown, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown
