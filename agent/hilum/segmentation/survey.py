"""A coarse first pass over the whole volume: where the lungs are, and how the patient lies."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hilum.imaging.volume import Volume
from hilum.segmentation.cleanup import keep_lung_tissue, keep_main_pieces
from hilum.segmentation.compute import Compute
from hilum.segmentation.grid import SLAB_MM, Grid, corners, slabs_of
from hilum.segmentation.networks import UNet
from hilum.segmentation.slices import PIXEL_MM, lung_logit, predict, sides_of

SURVEY_STEP_MM = 15.0


@dataclass(frozen=True, eq=False)
class Survey:
    points: NDArray[np.float64]  # (y, x) millimetres of every pixel that is lung on some slice
    first_slice: float
    last_slice: float
    roll: float

    def grid(self, volume: Volume, margin_mm: float) -> Grid:
        """An upright working grid around the lungs."""
        slabs = slabs_of(volume)
        reach = (SURVEY_STEP_MM + margin_mm) / volume.spacing[0]
        wanted = (slabs[:, 1] > self.first_slice - reach) & (slabs[:, 0] <= self.last_slice + reach)
        return Grid.covering(slabs[wanted], self.points, PIXEL_MM, self.roll, margin_mm)


def survey(net: UNet, volume: Volume, compute: Compute) -> Survey | None:
    """None if the volume holds no lung."""
    slabs = slabs_of(volume)
    count = math.ceil(len(slabs) * max(SLAB_MM, volume.spacing[0]) / SURVEY_STEP_MM) + 1
    slabs = slabs[np.unique(np.linspace(0, len(slabs) - 1, count).round().astype(int))]
    outline = corners(volume.hu.shape[1:]) * volume.spacing[1:]
    grid = Grid.covering(slabs, outline, PIXEL_MM, 0, 0)
    hu = grid.sample(volume, compute)
    richest = int(((hu > -950) & (hu < -500)).sum((1, 2)).argmax())

    def certainty(roll: float) -> float:
        logits = predict(
            net, replace(grid, slabs=slabs[[richest]], roll=roll).sample(volume, compute), compute
        )
        return float((logits[1] - logits[2]).abs()[lung_logit(logits) > 0].sum())

    roll = max((i * math.pi / 6 for i in range(12)), key=lambda r: certainty(r) * (1.2 if r == 0 else 1))
    grid = replace(grid, roll=roll)
    hu = grid.sample(volume, compute) if roll else hu
    sides = sides_of(predict(net, hu, compute))[:, ::2, ::2].cpu().numpy()
    sides = keep_main_pieces(keep_lung_tissue(sides, hu[:, ::2, ::2].cpu().numpy()))
    if not sides.any():
        return None
    found = grid.slice_positions[sides.any(axis=(1, 2))]
    z, y, _ = np.nonzero(sides)
    if len(found) > 10 and y[z <= np.quantile(z, 0.15)].mean() < y.mean() - 1:  # the bases lie to the back
        roll += math.pi
    points = grid.to_millimetres(2 * np.argwhere(sides.any(axis=0)).astype(np.float64))
    return Survey(points, found[0], found[-1], roll)
