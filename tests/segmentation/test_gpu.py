import shutil

import numpy as np
import pytest
import torch

from hilum.phantom import chest
from hilum.segmentation import networks
from hilum.segmentation.denoising import Denoiser
from hilum.segmentation.networks import WEIGHTS
from hilum.segmentation.overlap import dice
from hilum.segmentation.segmenter import Segmenter
from hilum.segmentation.training import workflow
from hilum.segmentation.training.recipe import Recipe
from tests.segmentation.test_training import data  # noqa: F401

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_the_denoiser_gives_the_cpus_image(monkeypatch):
    monkeypatch.setattr(networks, "cpu_has_bfloat16", lambda: False)
    volume = chest(span_mm=(100, 110))
    cpu, cuda = (Denoiser(device).denoise(volume).hu for device in ("cpu", "cuda"))
    assert np.abs(cuda - cpu).max() <= 1
    assert (cuda != cpu).mean() < 0.001


def test_every_network_trains(data, tmp_path):  # noqa: F811
    report = workflow.cross_validate(data, tmp_path, Recipe(length=1e-3, batch=0.01), "cuda")
    assert report["summary"]["lung_dice"]["n"] == 2


def test_weights_tuned_on_the_gpu_work_on_the_cpu(data, tmp_path, volume, masks):  # noqa: F811
    workflow.train_segmenter(data, tmp_path, Recipe(length=1e-5, start=str(WEIGHTS)), "cuda")
    assert dice(Segmenter("cpu", tmp_path).segment(volume).lungs > 0, masks.lungs > 0) > 0.95


def test_the_denoiser_trains(data, tmp_path):  # noqa: F811
    case = shutil.copytree(data / "plain/d", tmp_path / "site/case")
    (case / "meta.json").write_text('{"slice_thickness_mm": 1}')
    workflow.train_denoiser(case.parent, tmp_path / "out", Recipe(length=1e-3), "cuda")
    assert Denoiser("cpu", tmp_path / "out").version != Denoiser("cpu").version
