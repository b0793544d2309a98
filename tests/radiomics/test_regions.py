"""Several regions in one pass, and the presets."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from hilum.radiomics import PRESETS, Settings, extract, extract_regions, preparation
from hilum.radiomics.filters import FILTERS
from tests.radiomics.cases import SPACING, blobs, only, prepared_arrays, texture

SHAPE = (14, 44, 50)
IMAGE, BLOBS = texture(SHAPE), blobs(SHAPE)
MASKS = {
    "lungs": BLOBS & only(SHAPE, np.s_[3:11, 8:36, 8:42]),
    "lobe": BLOBS & only(SHAPE, np.s_[3:7, 8:20, 8:24]),
    "elsewhere": only(SHAPE, np.s_[6:11, 30:39, 35:44]),
}
LOCAL = ["Original", "Wavelet", "Square", "Exponential", "Gradient", "Mean"]


@pytest.mark.parametrize("voxel_mm", [None, 1.0])
def test_each_region_gets_the_values_that_it_gets_alone(voxel_mm):
    masks = MASKS | {"one slice": only(SHAPE, np.s_[5, 10:30, 10:30])}
    settings = Settings(voxel_mm, 16, image_types=LOCAL, resegment_range=(-600, -400), distances=(1, 2))
    together = extract_regions(IMAGE, masks, SPACING, settings)
    assert list(together) == list(masks)
    for name, mask in masks.items():
        assert together[name] == pytest.approx(extract(IMAGE, mask, SPACING, settings), rel=1e-9, nan_ok=True)


def test_wide_filters_agree_too_where_the_image_is_not_cropped():
    settings = Settings(
        None, 16, image_types=["LoG", "LBP2D", "LBP3D"], sigma=[2], features=["glcm", "collage"]
    )
    for name, values in extract_regions(IMAGE, MASKS, SPACING, settings).items():
        assert values == pytest.approx(extract(IMAGE, MASKS[name], SPACING, settings), rel=1e-6)


def test_the_image_is_resampled_and_filtered_once():
    wavelet, resample = mock.Mock(wraps=FILTERS["Wavelet"]), mock.Mock(wraps=preparation.resample_image)
    with (
        mock.patch.dict(FILTERS, Wavelet=wavelet),
        mock.patch.object(preparation, "resample_image", resample),
    ):
        extract_regions(IMAGE, MASKS, SPACING, Settings(image_types="Wavelet", features="firstorder"))
    assert wavelet.call_count == resample.call_count == 1


def test_an_unusable_region_is_named_or_left_out(caplog):
    masks = MASKS | {"opacities": only(SHAPE), "speck": only(SHAPE, (2, 2, 2))}
    with pytest.raises(ValueError, match="opacities: the mask is empty"):
        extract_regions(IMAGE, masks, SPACING)
    assert list(extract_regions(IMAGE, masks, SPACING, skip_unusable=True)) == list(MASKS)
    assert "speck is left out: the mask holds one voxel" in caplog.text


@pytest.mark.parametrize(
    ("name", "count"), [("diagnosis", 107), ("covid-vs-cap", 1502), ("corads", 1818), ("severity", 111)]
)
def test_presets(name, count):
    values = extract(IMAGE, MASKS["elsewhere"], SPACING, replace(PRESETS[name], bin_count=8))
    assert len(values) == count
    assert np.isfinite(list(values.values())).all()


def test_diagnosis_stretches_the_box_of_the_lungs_to_296_by_216():
    ramp, mask = np.indices(SHAPE)[2].astype(float), only(SHAPE, np.s_[4:8, 9:31, 12:40])
    image, box = prepared_arrays(ramp, mask, (2.0, 0.7, 0.7), PRESETS["diagnosis"])
    assert box.sum() == 8 * 216 * 296
    row = image[box].reshape(8, 216, 296)[3, 100]
    np.testing.assert_allclose(row, 11.5 + (np.arange(296) + 0.5) * 28 / 296, atol=1e-6)
    assert (
        extract(ramp, mask, (2.0, 0.7, 0.7), PRESETS["diagnosis"])["original_shape_VoxelVolume"] == box.sum()
    )


@pytest.mark.parametrize(
    "chosen",
    [{"image_types": kind} for kind in FILTERS if kind != "Original"]
    + [{"features": "collage"}, {"normalize": True}],
    ids=str,
)
def test_nan_that_a_step_would_spread_is_refused(chosen):
    image = IMAGE.astype(np.float32)
    image[7, 35, 40] = np.nan
    with pytest.raises(ValueError, match=r"NaN or infinite voxels.* spreads"):
        extract(image, MASKS["elsewhere"] & np.isfinite(image), SPACING, Settings(None, sigma=[1], **chosen))


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"bin_width": 0.01}, "more than 4096 grey levels"),
        ({"bin_count": 4096}, "too many for the GLCM"),
        ({"bin_minimum": 0}, "binMinimum goes with binWidth"),
        ({"resegment_range": [3000]}, "resegmentation leaves 0 of"),
        ({"minimum_roi_size": 10**6}, "minimumROISize"),
        ({"voxel_mm": (1, 1)}, "2 values for a 3D image"),
        ({"image_types": "LoG", "sigma": [1], "padding": "zero"}, "only with the convention ibsi"),
    ],
)
def test_settings_that_do_not_suit_the_image_are_refused(chosen, cause):
    with pytest.raises(ValueError, match=cause):
        extract(IMAGE, MASKS["lobe"], SPACING, Settings(**chosen))
