"""Fissures painted into the synthetic chest, which has none of its own."""

import numpy as np
import pytest

from hilum.phantom import chest
from hilum.segmentation import fissures
from hilum.segmentation.masks import Lobe, Lung
from hilum.segmentation.overlap import dice
from tests.segmentation.volumes import turn, volume_of


@pytest.fixture(scope="module")
def thin():
    return chest([], pixel_mm=1.5, step_mm=2)


@pytest.fixture(scope="module")
def from_shape(segmenter, thin):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fissures, "MAX_STEP_MM", 0)
        return segmenter.segment(thin)


def test_without_fissures_the_estimate_stays(segmenter, thin, from_shape):
    assert (segmenter.segment(thin).lobes != from_shape.lobes).sum() < 2e-3 * (from_shape.lungs > 0).sum()


@pytest.mark.parametrize(("offset_mm", "degrees"), [(-16, 0), (22, 60)])
def test_the_border_moves_onto_a_faint_incomplete_fissure(segmenter, thin, from_shape, offset_mm, degrees):
    upper, lower = (from_shape.lobes == lobe for lobe in (Lobe.LEFT_UPPER, Lobe.LEFT_LOWER))
    border = np.argwhere(upper[1:] & lower[:-1]) * thin.spacing
    normal = np.linalg.eigh(np.cov(border.T))[1][:, 0]
    points = np.moveaxis(np.indices(upper.shape, np.float32), 0, -1) * thin.spacing - border.mean(axis=0)
    height = points @ (normal * np.sign(normal[0])) - offset_mm + 3 * np.sin(points[..., 2] / 25)
    shown = (from_shape.lungs == Lung.LEFT) & (points[..., 2] > -20)
    hu = thin.hu + 60 * shown * np.exp(-(height**2) / 2)

    found = segmenter.segment(volume_of(turn(hu, degrees, 1, -1000), thin.spacing))

    truth = (from_shape.lungs == Lung.LEFT) & (height < 0)
    assert dice(lower, truth) < 0.92
    assert dice(found.lobes == Lobe.LEFT_LOWER, turn(truth, degrees)) > 0.95
