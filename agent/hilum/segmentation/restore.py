"""From smooth fields on a working grid to label maps on the source grid."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.compute import Compute
from hilum.segmentation.grid import Grid
from hilum.segmentation.interpolation import bilinear
from hilum.segmentation.lobes import LobeField
from hilum.segmentation.masks import Lobe, Lung, Masks, Opacity

Field = NDArray[np.float32]

# Each field is positive where its name holds. All but the first are zero outside the lungs, so that
# only lung voxels have a say when they are interpolated at the pleura.
IS_LUNG, IS_RIGHT, IS_OPACITY, IS_DENSE = range(4)


def empty_masks(volume: Volume) -> Masks:
    lungs, lobes, opacities = (np.zeros(volume.hu.shape, np.uint8) for _ in range(3))
    return Masks(lungs, lobes, opacities)


def restore(volume: Volume, grid: Grid, fields: Field, lobes: LobeField, compute: Compute) -> Masks:
    """Interpolate `fields`, indexed (field, z, y, x) on `grid`, and label each source voxel."""
    masks = empty_masks(volume)
    rows, columns = grid.footprint(volume)
    first = np.array([rows.start, columns.start], np.float64)
    probes = grid.to_pixels((first + np.array([[0, 0], [1, 0], [0, 1]])) * volume.spacing[1:])
    to_grid = np.stack([probes[0], probes[1] - probes[0], probes[2] - probes[0]])

    logits = lobes.logits.cpu().contiguous().numpy()
    start, stop = lobes.box.cpu().numpy()
    scale = np.array(logits.shape[1:]) / (stop - start)
    to_lobes = np.stack([scale, (0.5 - start) * scale - 0.5])

    def label(z: int) -> None:
        # Beyond the centre of an end slab the position stays put, so a cut lung reaches the end slice.
        slab = float(np.interp(z, positions, np.arange(len(positions))))
        _label_slice(
            _plane(fields, slab),
            _plane(logits, slab * to_lobes[0, 0] + to_lobes[1, 0]),
            to_grid,
            to_lobes,
            masks.lungs[z],
            masks.lobes[z],
            masks.opacities[z],
            np.array([rows.start, rows.stop, columns.start, columns.stop]),
        )

    positions = grid.slice_positions
    compute.each(label, range(grid.slabs[0, 0], grid.slabs[-1, 1]))
    return masks


@njit(nogil=True, cache=True)
def _plane(fields: Field, z: float) -> Field:
    z = min(max(z, 0.0), fields.shape[1] - 1)
    below, above, share = int(z), min(int(z) + 1, fields.shape[1] - 1), np.float32(z - int(z))
    plane = np.empty((len(fields), fields.shape[2], fields.shape[3]), np.float32)
    for i in range(len(fields)):
        low, high, out = fields[i, below].ravel(), fields[i, above].ravel(), plane[i].ravel()
        for j in range(len(out)):
            out[j] = low[j] + share * (high[j] - low[j])
    return plane


@njit(nogil=True, cache=True)
def _label_slice(
    plane: Field,
    logits: Field,
    to_grid: NDArray[np.float64],
    to_lobes: NDArray[np.float64],
    lungs: Labels,
    lobes: Labels,
    opacities: Labels,
    window: NDArray[np.int64],
) -> None:
    for row in range(window[0], window[1]):
        y0 = to_grid[0, 0] + (row - window[0]) * to_grid[1, 0]
        x0 = to_grid[0, 1] + (row - window[0]) * to_grid[1, 1]
        for column in range(window[2], window[3]):
            y, x = y0 + (column - window[2]) * to_grid[2, 0], x0 + (column - window[2]) * to_grid[2, 1]
            if not (0 <= y < plane.shape[1] - 1 and 0 <= x < plane.shape[2] - 1):
                continue
            if bilinear(plane[IS_LUNG], y, x) <= 0:
                continue
            right = bilinear(plane[IS_RIGHT], y, x) > 0
            lungs[row, column] = Lung.RIGHT.value if right else Lung.LEFT.value
            if bilinear(plane[IS_OPACITY], y, x) > 0:
                dense = bilinear(plane[IS_DENSE], y, x) > 0
                opacities[row, column] = Opacity.CONSOLIDATION.value if dense else Opacity.GROUND_GLASS.value

            y = min(max(y * to_lobes[0, 1] + to_lobes[1, 1], 0.0), logits.shape[1] - 1.001)
            x = min(max(x * to_lobes[0, 2] + to_lobes[1, 2], 0.0), logits.shape[2] - 1.001)
            upper = Lobe.RIGHT_UPPER.value if right else Lobe.LEFT_UPPER.value
            lower = Lobe.RIGHT_LOWER.value if right else Lobe.LEFT_LOWER.value
            best, best_logit = upper, -np.inf
            for lobe in range(upper, lower + 1):
                logit = bilinear(logits[lobe - 1], y, x)
                if logit > best_logit:
                    best, best_logit = lobe, logit
            lobes[row, column] = best
