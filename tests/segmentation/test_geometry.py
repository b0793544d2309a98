"""To the working grid and back, without networks."""

import math

import numpy as np
import pytest
import torch

from hilum.segmentation.compute import Compute
from hilum.segmentation.grid import Grid, corners, slabs_of
from hilum.segmentation.lobes import LOBE_GRID, LobeField, bounding_boxes, fit_to_box
from hilum.segmentation.networks import UNet
from hilum.segmentation.overlap import dice
from hilum.segmentation.restore import restore
from tests.segmentation.volumes import volume_of

CPU = Compute(torch.device("cpu"))


@pytest.mark.parametrize("spacing", [(1.0, 0.5, 0.7), (4.0, 1.9, 1.1)])
@pytest.mark.parametrize("degrees", [0, 30, 180, 285])
def test_a_ball_comes_back_smooth_and_in_place(spacing, degrees):
    z, y, x = np.meshgrid(*(np.arange(0, 90, mm) for mm in spacing), indexing="ij", sparse=True)
    depth = 25 - np.sqrt((z - 40) ** 2 + (y - 33) ** 2 + (x - 52) ** 2)
    volume = volume_of((20 * depth).clip(-1000), spacing)
    outline = corners(depth.shape[1:]) * spacing[1:]
    grid = Grid.covering(slabs_of(volume), outline, 1.5, math.radians(degrees), margin=0)
    field = grid.sample(volume, CPU).numpy()
    lobes = LobeField(torch.zeros(5, *LOBE_GRID), torch.tensor([[0, 0, 0], field.shape]))

    masks = restore(volume, grid, np.stack([field, field, field - 200, field - 300]), lobes, CPU)

    # Nearest-neighbour sampling, or a shift of half a working pixel, gives about 0.97.
    assert dice(masks.lungs == 2, depth > 0) > 0.99
    assert dice(masks.opacities > 0, depth > 10) > 0.98
    assert dice(masks.opacities == 2, depth > 15) > 0.96


@pytest.mark.parametrize(("slices", "step_mm"), [(2, 0.4), (3000, 0.4), (255, 1.25), (9, 2.5), (2, 8)])
def test_slabs_hold_every_slice_once(slices, step_mm):
    slabs = slabs_of(volume_of(np.zeros((slices, 1, 1)), (step_mm, 1, 1)))
    assert [i for first, stop in slabs for i in range(first, stop)] == list(range(slices))
    assert 0 < np.diff(slabs).min() <= np.diff(slabs).max() <= math.ceil(3 / step_mm)


def test_lungs_are_stretched_over_their_own_box():
    labels = torch.zeros(1, 20, 30, 200, dtype=torch.uint8)
    labels[0, 3:11, 5:29, 10:42] = 1
    labels[0, 3:11, 5:29, 42:138] = 2
    box = bounding_boxes(labels)
    assert box.tolist() == [[[3, 5, 10], [11, 29, 138]]]
    fitted = fit_to_box((labels == 1).float()[None], box)[0, 0]
    assert torch.allclose(fitted, (torch.arange(48) < 12).float().expand(LOBE_GRID), atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 3, 16, 24), (2, 3, 8, 8, 8)])
def test_a_network_computes_the_same_after_saving_and_freezing(shape, tmp_path):
    torch.manual_seed(0)
    net, x = UNet(len(shape) - 2, 3, 4, (8, 12, 16)), 3 * torch.randn(shape) + 1
    for _ in range(20):
        net(x)  # gives batch norm statistics that are worth folding
    net.eval().save(tmp_path / "net")
    expected, found = net(x), UNet.load(tmp_path / "net").freeze(CPU.device)(x)
    assert (found - expected).norm() < 0.03 * expected.norm()
