"""Moves the estimated borders between lobes onto the fissures, where thin slices show them.

Each border is taken as a height above its best-fitting plane. The image is sampled in layers parallel
to the border, and `sheets` looks in them for a thin bright sheet. Where it finds none, the estimate stays.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import ndimage

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation import sheets
from hilum.segmentation.compute import Compute
from hilum.segmentation.grid import Grid
from hilum.segmentation.lobes import LobeField
from hilum.segmentation.masks import Lobe, Lung
from hilum.segmentation.overlap import Mask

Array = NDArray[np.float64]

MAX_STEP_MM = 3.3  # thicker slices blur a fissure away
CELLS = (64, 48, 64)  # finer than the estimate, to follow the bends of a fissure
MIN_BORDER_CELLS = 60
ROUNDS = 2
_FAR_MM = 20.0  # a fissure found this far off may go on beyond the layers, so look again from there
_MARGIN_MM = 20.0  # a fissure that lies elsewhere also reaches further than its estimate
_MIDDLE_SLACK_MM = 10.0  # how much further back than its estimate the middle lobe may end


@dataclass(frozen=True, eq=False)
class _Border:
    """A surface in millimetres of the working grid."""

    origin: Array
    axes: Array  # rows: two along the plane, then its normal
    heights: Array  # at nodes sheets.NODE_MM apart

    def distance(self, points: Array) -> Array:
        local = (points - self.origin) @ self.axes.T
        below = ndimage.map_coordinates(
            self.heights, local[:, :2].T / sheets.NODE_MM, order=1, mode="nearest"
        )
        return np.asarray(local[:, 2] - below)


def follow_fissures(
    lobes: LobeField, sides: Labels, grid: Grid, volume: Volume, compute: Compute
) -> LobeField:
    """`sides` holds labels of `Lung` on `grid`."""
    if volume.spacing[0] > MAX_STEP_MM:
        return lobes
    voxel_mm = np.array([grid.slab_mm(volume), grid.pixel_mm, grid.pixel_mm])
    start, stop = lobes.box.cpu().numpy()
    axes = [a + (np.arange(n) + 0.5) * (b - a) / n - 0.5 for a, b, n in zip(start, stop, CELLS, strict=True)]
    side = sides[np.ix_(*(axis.round().astype(int) for axis in axes))]
    cells = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) * voxel_mm

    fine = F.interpolate(lobes.logits[None], CELLS, mode="trilinear")[0]
    logit = dict(zip(Lobe, fine.cpu().numpy(), strict=True))
    left = logit[Lobe.LEFT_LOWER] - logit[Lobe.LEFT_UPPER]
    right = logit[Lobe.RIGHT_LOWER] - np.maximum(logit[Lobe.RIGHT_UPPER], logit[Lobe.RIGHT_MIDDLE])
    middle = logit[Lobe.RIGHT_MIDDLE] - logit[Lobe.RIGHT_UPPER]
    to_source = grid.to_source(volume) / np.append(voxel_mm, 1)
    to_sides = np.eye(3, 4) / np.append(voxel_mm, 1)

    def move(job: tuple[Array, Mask, Lung]) -> None:
        field, region, lung = job
        if (border := _fit_border(field, region, cells)) is None:
            return
        frame = np.vstack([np.column_stack([border.axes.T, border.origin]), (0, 0, 0, 1)])
        heights = border.heights
        for _ in range(ROUNDS):
            hu = sheets.layers(volume.hu, to_source @ frame, sides, to_sides @ frame, lung, heights, compute)
            if (offsets := sheets.find_sheet(hu, compute)) is None:
                break
            heights = heights + offsets
            if np.abs(offsets).max() < _FAR_MM:
                break
        if heights is not border.heights:
            near = ndimage.maximum_filter(side == lung, 3)  # interpolation reaches one cell outside
            field[near] = replace(border, heights=heights).distance(cells[near])

    in_left, in_right = side == Lung.LEFT, side == Lung.RIGHT
    depth = cells[..., 1]
    # These two are of the estimate, which `move` overwrites.
    above_oblique = in_right & (right < 0)
    behind = depth - depth[above_oblique & (middle > 0)].max(initial=0) - _MIDDLE_SLACK_MM
    jobs = [(left, in_left, Lung.LEFT), (right, in_right, Lung.RIGHT), (middle, above_oblique, Lung.RIGHT)]
    with ThreadPoolExecutor(len(jobs)) as pool:  # its own, since each job waits for work in `compute`
        list(pool.map(move, jobs))
    # The middle lobe never reaches the back. There its border has run on along the oblique fissure.
    right = np.maximum(right, np.minimum(middle, behind, dtype=np.float32))
    logits = np.stack([0 * left, left, 0 * left, middle, right + middle.clip(min=0)])
    return LobeField(torch.from_numpy(logits), lobes.box)


def _fit_border(field: Array, region: Mask, cells: Array) -> _Border | None:
    """Where `field` changes sign inside `region`, with the normal towards its positive side."""
    crossings, rise = [], np.zeros(3)
    for axis in range(3):
        f, where = np.moveaxis(field, axis, 0), np.moveaxis(cells, axis, 0)
        inside = np.moveaxis(region, axis, 0)
        between = inside[:-1] & inside[1:] & ((f[:-1] > 0) != (f[1:] > 0))
        low, high = f[:-1][between], f[1:][between]
        first, second = where[:-1][between], where[1:][between]
        crossings.append(first + (low / (low - high))[:, None] * (second - first))
        rise[axis] = np.sign(high - low).sum()
    points = np.concatenate(crossings)
    if len(points) < MIN_BORDER_CELLS:
        return None
    axes = np.linalg.eigh(np.cov(points.T))[1].T[::-1].copy()
    axes[2] *= np.copysign(1, axes[2] @ rise)
    local = points @ axes.T
    corner = np.append(local[:, :2].min(axis=0) - _MARGIN_MM, local[:, 2].mean())
    local -= corner
    nodes = tuple(np.rint(local[:, :2] / sheets.NODE_MM).astype(int).T)
    shape = np.ceil((local[:, :2].max(axis=0) + _MARGIN_MM) / sheets.NODE_MM).astype(int) + 1
    total, count = np.zeros((2, *shape))
    np.add.at(total, nodes, local[:, 2])
    np.add.at(count, nodes, 1)
    return _Border(corner @ axes, axes, sheets.spread(total, count))
