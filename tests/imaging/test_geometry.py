import random

import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.uid import generate_uid

from hilum.imaging.discovery import find_series
from hilum.imaging.errors import DeclinedError
from hilum.phantom.series import ct_series
from tests.support.scans import as_multiframe, decode, noise, noise_images, one_series, reorient, tilt


@settings(max_examples=30)
@given(
    flips=st.sets(st.sampled_from("xyz")),
    swap=st.booleans(),
    step=st.sampled_from([0.4, 0.625, 1.0, 3.0, 8.0]),
    order=st.randoms(use_true_random=False),
)
def test_any_stored_orientation_and_order_gives_the_same_volume(tmp_path_factory, flips, swap, step, order):
    truth = noise((int(62 / step) + 2, 3, 4), (0.7, 0.9, step))
    stored, affine = reorient(truth, flips, swap)
    images = ct_series(stored, affine)
    order.shuffle(images)
    scan = decode(one_series([as_multiframe(images)], tmp_path_factory.mktemp("ct")))
    assert np.array_equal(scan.volume.hu, truth.hu)
    assert scan.volume.affine == pytest.approx(truth.affine, abs=1e-4)
    assert np.array_equal(scan.grid.to_source(scan.volume.hu), stored[:: -1 if "z" in flips else 1])


def test_order_comes_from_positions_and_not_from_numbers_or_names(tmp_path):
    images = noise_images()
    random.Random(1).shuffle(images)
    for number, image in enumerate(images, 1):
        image.InstanceNumber = number
    assert np.array_equal(decode(one_series(images, tmp_path)).volume.hu, noise().hu)


@pytest.mark.parametrize("degrees", [-30, 18.5])
def test_gantry_tilt_shows_as_shear_and_keeps_volumes_true(tmp_path, degrees):
    hu, affine = tilt(noise(), degrees)
    volume = decode(one_series(ct_series(hu, affine), tmp_path)).volume
    assert volume.affine == pytest.approx(affine, abs=1e-4)
    assert volume.voxel_ml == pytest.approx(0.7 * 0.9 * 5 * np.cos(np.radians(degrees)) / 1000)


def test_overlapping_slices_are_spaced_by_position(tmp_path):
    scan = decode(one_series(noise_images((40, 4, 4), 2.0, SliceThickness=5), tmp_path))
    assert scan.volume.spacing[0] == pytest.approx(2)
    assert scan.notes == ()


def test_lung_between_slices_is_said_to_be_estimated(tmp_path):
    (note,) = decode(one_series(noise_images(step_mm=10, SliceThickness=1), tmp_path)).notes
    assert "between them is estimated" in note


def test_a_change_of_slice_thickness_keeps_every_slice_in_place(tmp_path):
    truth = noise((33, 4, 4), (1, 1, 2.5))
    images = ct_series(truth.hu, truth.affine)
    kept = [*range(16), *range(16, 33, 2)]
    for index in kept[16:]:
        images[index].SliceThickness = 5
    volume = decode(one_series([images[index] for index in kept], tmp_path)).volume
    assert volume.affine == pytest.approx(truth.affine)
    assert np.array_equal(volume.hu[kept], truth.hu[kept])


@pytest.mark.parametrize("told_by", ["acquisition", "numbers in turn", "numbers interleaved"])
def test_two_passes_in_one_series_are_never_mixed(tmp_path, told_by):
    uids = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    passes = [noise_images(seed=seed, **uids) for seed in (0, 1)]
    for which, images in enumerate(passes):
        for index, image in enumerate(images):
            if told_by == "acquisition":
                image.AcquisitionNumber = which + 1
            else:
                image.InstanceNumber = 16 * which + index if "turn" in told_by else 2 * index + which
    first, second = (each() for each in one_series(passes[0] + passes[1], tmp_path).decoders())
    assert np.array_equal(first.volume.hu, noise(seed=0).hu)
    assert np.array_equal(second.volume.hu, noise(seed=1).hu)
    assert "16 of the series' 32 images" in first.notes[0]


def test_copies_under_new_uids_count_once_but_must_agree(tmp_path):
    uids = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    same = one_series(noise_images(**uids) + noise_images(**uids), tmp_path / "same")
    assert np.array_equal(decode(same).volume.hu, noise().hu)
    other = one_series(noise_images(**uids) + noise_images(seed=1, **uids), tmp_path / "other")
    with pytest.raises(DeclinedError, match="different images at one position"):
        decode(other)


def test_an_embedded_localizer_is_left_out(tmp_path):
    images = noise_images((17, 6, 8))
    images[-1].ImageOrientationPatient = [1, 0, 0, 0, 0, -1]
    assert np.array_equal(decode(one_series(images, tmp_path)).volume.hu, noise((17, 6, 8)).hu[:16])


@pytest.mark.parametrize(
    "keyword",
    ["ImageType", "SliceThickness", "InstanceNumber", "SeriesNumber", "ConvolutionKernel", "RescaleSlope"],
)
@pytest.mark.parametrize("empty", [True, False])
def test_optional_attributes_may_be_absent_or_empty(tmp_path, keyword, empty):
    images = noise_images()
    for image in images:
        setattr(image, keyword, None) if empty else delattr(image, keyword)
    assert np.array_equal(decode(one_series(images, tmp_path)).volume.hu, noise().hu)


@pytest.mark.parametrize("folder", ["clear-lidc-0028", "two-series-lung-pet-ct-dx-a0001/2.000000-5mm-40805"])
def test_real_series_are_read_as_itk_reads_them(shared, folder):
    path = shared / "dicom" / folder
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)))
    image = SimpleITK.DICOMOrient(image, "LPS")
    expected = SimpleITK.GetArrayFromImage(image)
    volume = decode(*find_series(path)).volume
    assert np.array_equal(volume.hu, np.where(expected < -1500, -1024, expected))
    assert volume.affine[:3, 3] == pytest.approx(image.GetOrigin(), abs=1e-3)
    assert volume.spacing[::-1] == pytest.approx(image.GetSpacing(), abs=1e-4)
