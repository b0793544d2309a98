from dataclasses import replace

import numpy as np
import pytest
import torch

from hilum.imaging.volume import Volume
from hilum.segmentation.quality import Quality
from hilum.segmentation.slices import OPACITY, sides_of
from hilum.segmentation.survey import Survey

FOUND = Survey(np.zeros((1, 2)), 0, 9, roll=0, roll_certainty=0.9, lung_ml=3600)


@pytest.fixture
def logits():
    """Two sure, clear lungs of 1800 voxels each."""
    logits = torch.zeros(4, 10, 30, 30)
    logits[0], logits[OPACITY] = 8, -8
    logits[1, :, 6:21, 15:27] = logits[2, :, 6:21, 3:15] = 16
    return logits


def doubts(logits, survey=FOUND, hu=-850.0):
    image = torch.full(logits.shape[1:], hu)
    return " ".join(Quality.measure(logits, sides_of(logits), image, 1, survey).doubts)


def test_sure_masks_raise_no_doubt(logits, masks):
    assert not doubts(logits)
    assert not masks.doubts


@pytest.mark.parametrize(
    ("where", "value", "word"),
    [
        (np.s_[0, :5], 15.5, "outline"),
        (np.s_[1, :5, 6:21, 3:15], 15.5, "left"),
        (np.s_[OPACITY, :3], -0.5, "haze"),
    ],
)
def test_each_kind_of_hesitation_is_named(logits, where, value, word):
    logits[where] = value
    assert word in doubts(logits)


def test_hesitation_beside_much_certain_disease_is_no_doubt(logits):
    logits[OPACITY, :3], logits[OPACITY, 3:8] = -0.5, 8
    assert not doubts(logits)


def test_dense_lungs_are_doubted_unless_they_are_marked(logits):
    assert not doubts(logits, hu=-700.0)
    assert "dense throughout" in doubts(logits, hu=-600.0)
    logits[OPACITY] = 8
    assert not doubts(logits, hu=-600.0)


def test_the_survey_must_agree(logits):
    assert "disagree" in doubts(logits, replace(FOUND, lung_ml=6000))
    assert "how the patient lies" in doubts(logits, replace(FOUND, roll_certainty=0.1))


def test_a_wrong_slice_spacing_is_doubted(segmenter, volume):
    assert "not plausible" in segmenter.segment(Volume(volume.hu, volume.affine * (1, 1, 3, 1))).doubts[0]
