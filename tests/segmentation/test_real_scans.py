"""The shipped weights on real series that they were not trained on. None of these has outlines."""

import numpy as np
import pytest
import torch

from hilum.imaging.discovery import find_series
from hilum.imaging.nifti import read_nifti
from hilum.segmentation.masks import Lobe, Lung, Opacity
from hilum.segmentation.overlap import dice
from hilum.segmentation.segmenter import CONSOLIDATION_HU
from hilum.segmentation.slices import blur
from tests.segmentation.volumes import millilitres, percent, volume_of


def volumes_in(folder):
    return [series.decoders()[0]().volume for series in find_series(folder)]


def test_pneumonia_is_found_in_both_lungs_however_the_patient_lies(segmenter, shared):
    (volume,) = volumes_in(shared / "dicom/covid-ricord-1a-082")
    masks = segmenter.segment(volume)
    assert 4000 < millilitres(masks.lungs, volume) < 4700
    for side in Lung:
        assert 2 < 100 * (masks.opacities[masks.lungs == side] > 0).mean() < 15
    # Its right lung shows one fissure only, which the middle lobe must not follow to the back.
    middle, lower = (
        np.nonzero(masks.lobes == lobe)[1].max() for lobe in (Lobe.RIGHT_MIDDLE, Lobe.RIGHT_LOWER)
    )
    assert (lower - middle) * volume.spacing[1] > 25

    on_one_side = segmenter.segment(volume_of(np.rot90(volume.hu, 1, (1, 2)), volume.spacing))
    lobes = np.rot90(on_one_side.lobes, -1, (1, 2))
    assert min(dice(lobes == lobe, masks.lobes == lobe) for lobe in Lobe) > 0.95


def test_lungs_without_pneumonia_are_nearly_clear(segmenter, shared):
    (volume,) = volumes_in(shared / "dicom/clear-lidc-0028")
    assert percent(segmenter.segment(volume)) < 0.3


def test_sharp_and_soft_kernels_agree(segmenter, shared):
    first, second = map(segmenter.segment, volumes_in(shared / "dicom/two-series-lung-pet-ct-dx-a0001"))
    assert np.count_nonzero(first.lungs) == pytest.approx(np.count_nonzero(second.lungs), rel=0.02)
    assert percent(first) == pytest.approx(percent(second), abs=1)


def test_the_consolidation_rule_agrees_with_the_outlines_it_was_chosen_on(shared):
    dense, typed = [], []
    for case in sorted((shared / "masks/covid_medseg9").iterdir()):
        hu, lesions = (read_nifti(case / f"{name}.nii.gz")[0].hu for name in ("ct", "lesions"))
        where = (lesions == Opacity.GROUND_GLASS) | (lesions == Opacity.CONSOLIDATION)
        dense.append(blur(torch.from_numpy(hu).float()).numpy()[where] > CONSOLIDATION_HU)
        typed.append(lesions[where])
    dense, typed = np.concatenate(dense), np.concatenate(typed)
    assert 1 - dense[typed == Opacity.GROUND_GLASS].mean() > 0.95
    assert dense[typed == Opacity.CONSOLIDATION].mean() > 0.85
