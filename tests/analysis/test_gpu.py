"""The whole analysis on a GPU, against the CPU's in float32."""

import pytest
import torch

from hilum import analyse
from hilum.analysis import pipeline
from hilum.phantom import chest
from hilum.phantom.series import ct_series, save_series
from hilum.segmentation import networks, registry
from tests.support.differences import Differences

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr(networks, "cpu_has_bfloat16", lambda: False)
    monkeypatch.setattr(pipeline, "load_segmenter", registry.load_segmenter)  # not one that is cached


def assert_alike(path):
    found = Differences.between(analyse(path, device="cpu"), analyse(path, device="cuda"))
    assert min(found.lung_dice, found.lobe_dice, found.opacity_dice) > 0.999, found
    assert found.percent_points < 0.01, found
    assert found.feature_share < 0.01, found
    assert found.probability < 0.001, found
    assert found.same_verdicts, found


def test_on_the_synthetic_chest(tmp_path):
    volume = chest()
    assert_alike(save_series(ct_series(volume.hu, volume.affine), tmp_path))


def test_on_real_thin_slices(covid):
    assert_alike(covid)
