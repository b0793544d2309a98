"""A coarse first pass over the whole volume: where the lungs are, and how the patient lies."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hilum.imaging.volume import Volume
from hilum.segmentation.cleanup import WALL_HU, keep_lung_tissue, keep_main_pieces
from hilum.segmentation.compute import Compute
from hilum.segmentation.grid import SLAB_MM, Grid, corners, slabs_of
from hilum.segmentation.masks import Lung
from hilum.segmentation.networks import UNet
from hilum.segmentation.overlap import Mask
from hilum.segmentation.slices import BACK, CANVAS, PIXEL_MM, SURVEY_PIXEL_MM, predict, sides_of

SURVEY_STEP_MM = 9.0
UPRIGHT = math.radians(10)  # the slice network is trained on twice this, and turning enlarges its grid
MAX_CORRECTION = math.radians(35)
MIN_SIDE_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Survey:
    points: NDArray[np.float64]  # (y, x) millimetres that the working grid must hold
    first_slice: float
    last_slice: float
    roll: float
    roll_certainty: float  # one if every lung pixel points the same way, zero if they cancel out
    lung_ml: float

    def grid(self, volume: Volume, margin_mm: float) -> Grid:
        """An upright working grid around the lungs."""
        slabs = slabs_of(volume)
        reach = (SURVEY_STEP_MM + margin_mm) / volume.spacing[0]
        wanted = (slabs[:, 1] > self.first_slice - reach) & (slabs[:, 0] <= self.last_slice + reach)
        grid = Grid.covering(slabs[wanted], self.points, PIXEL_MM, self.roll, margin_mm)
        return replace(grid, shape=(max(grid.shape[0], CANVAS[0]), max(grid.shape[1], CANVAS[1])))


def survey(net: UNet, volume: Volume, compute: Compute) -> Survey | None:
    """None if the volume holds no lung."""
    slabs = slabs_of(volume)
    count = math.ceil(len(slabs) * max(SLAB_MM, volume.spacing[0]) / SURVEY_STEP_MM) + 1
    slabs = slabs[np.unique(np.linspace(0, len(slabs) - 1, count).round().astype(int))]
    outline = corners(volume.hu.shape[1:]) * volume.spacing[1:]
    grid = Grid.covering(slabs, outline, SURVEY_PIXEL_MM, 0, 0)
    hu = grid.sample(volume, compute)
    logits, hu = predict(net, hu, compute).cpu(), hu.cpu()
    sides = keep_main_pieces(keep_lung_tissue(sides_of(logits).numpy(), hu.numpy()))
    lungs = sides > 0
    if not lungs.any():
        return None
    y, x = logits[BACK].numpy()[:, lungs].mean(axis=1, dtype=np.float64)
    roll, pixels = math.atan2(x, y), np.argwhere(lungs.any(axis=0)).astype(np.float64)
    if min((sides == side).sum() for side in Lung) >= max(2, MIN_SIDE_SHARE * lungs.sum()):
        roll = _sharpened(roll, lungs)
    else:
        pixels = _with_mirror_image(pixels, roll, hu.numpy()[lungs.any(axis=(1, 2))] > WALL_HU)
    found = grid.slice_positions[lungs.any(axis=(1, 2))]
    voxel_ml = len(volume.hu) * volume.spacing[0] / len(slabs) * SURVEY_PIXEL_MM**2 / 1000
    return Survey(
        points=grid.to_millimetres(pixels),
        first_slice=found[0],
        last_slice=found[-1],
        roll=roll if abs(roll) > UPRIGHT else 0,
        roll_certainty=math.hypot(y, x),
        lung_ml=int(lungs.sum()) * voxel_ml,
    )


def _sharpened(roll: float, lungs: Mask) -> float:
    """The network's roll can be 20° off. Two lungs lie side by side, so their long axis is more exact."""
    y, x = np.linalg.eigh(np.cov(np.nonzero(lungs)[1:]))[1][:, 0]
    correction = math.remainder(math.atan2(x, y) - roll, math.pi)
    return math.remainder(roll + correction, math.tau) if abs(correction) < MAX_CORRECTION else roll


def _with_mirror_image(pixels: NDArray[np.float64], roll: float, body: Mask) -> NDArray[np.float64]:
    """Keeps the spine in the middle of the grid: around a single lung, the network would mix the sides."""
    across = np.array([-math.sin(roll), math.cos(roll)])
    middle = np.argwhere(body)[:, 1:].mean(axis=0)
    return np.concatenate([pixels, pixels - 2 * np.outer((pixels - middle) @ across, across)])
