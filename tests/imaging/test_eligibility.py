import numpy as np
import pytest
from pydicom import uid

from hilum.imaging.discovery import find_series
from hilum.imaging.errors import UnfinishedError
from hilum.imaging.preference import SHARP, SOFT, UNKNOWN, sharpness
from hilum.phantom.series import ct_series
from tests.support.scans import noise, noise_images, one_series


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"SOPClassUID": uid.MRImageStorage, "Modality": "MR"}, "not a CT image series: MR Image"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localizer"),
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "MIP"]}, "projection (MIP)"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]}, "projection (MIP)"),
        ({"RescaleType": "MGML"}, "in MGML, not in Hounsfield"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "sagittal reformat"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}, "coronal reformat"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.7071, -0.7071]}, "oblique reformat"),
        ({"ImageOrientationPatient": [0] * 6}, "no valid ImageOrientationPatient"),
        ({"ImagePositionPatient": None}, "no valid ImagePositionPatient"),
        ({"PixelSpacing": [0, 0]}, "no valid PixelSpacing"),
        ({"PixelSpacing": [500, 500]}, "is not a CT scanner's"),
        ({"Rows": 60_000}, "past the limit of 2048"),
        ({"step_mm": 20}, "20 mm apart; the limit is 10 mm"),
    ],
)
def test_headers_rule_a_series_out_for_good(tmp_path, attributes, reason):
    refusal = one_series(noise_images(**attributes), tmp_path).refusal
    assert reason in str(refusal)
    assert not isinstance(refusal, UnfinishedError)


def test_descriptions_decide_nothing(tmp_path):
    images = noise_images(SeriesDescription="SCOUT SAG MIP", BodyPartExamined="HEAD", ProtocolName="Abdomen")
    assert one_series(images, tmp_path).refusal is None


@pytest.mark.parametrize(
    ("kept", "reason"),
    [
        ([*range(9), *range(10, 30)], "a gap of up to 10 mm"),
        ([0, 1, 2, 5, 9, 10, 14, 15, 19, 29], "5 gaps of up to 50 mm"),
        (range(5), "5 slices over 20 mm"),
    ],
)
def test_a_series_with_slices_missing_may_yet_be_finished(tmp_path, kept, reason):
    images = noise_images((30, 4, 4))
    refusal = one_series([images[index] for index in kept], tmp_path).refusal
    assert isinstance(refusal, UnfinishedError)
    assert reason in str(refusal)


@pytest.mark.parametrize(
    ("count", "shift"), [(30, (0, 0, -155)), (30, (0, 0, -3)), (30, (6, 0, 0)), (1, (0, 0, -25))]
)
def test_a_block_that_does_not_join_leaves_the_rest_as_a_section(tmp_path, count, shift):
    images = noise_images((count + 50, 4, 4))
    for image in images[:count]:
        image.ImagePositionPatient = np.add(image.ImagePositionPatient, shift).tolist()
    series = one_series(images, tmp_path)
    stack = series.stacks[0]
    assert [item.instance.number for item in stack.slices] == list(range(count + 1, count + 51))
    assert (stack.breach.below, stack.breach.above) == (True, False)
    assert series.unfinished == stack.breach.reason


@pytest.mark.parametrize(
    ("attributes", "years"),
    [
        ({"PatientAge": "017Y"}, 17),
        ({"PatientAge": "018M"}, 1.5),
        ({"PatientAge": "000Y", "PatientBirthDate": "20060101"}, 18),
        ({"PatientBirthDate": "20060102"}, 17.9999),
        ({"PatientAge": "000Y", "PatientBirthDate": "20240101"}, None),
        ({}, None),
    ],
)
def test_the_age_comes_from_its_attribute_or_from_the_dates(tmp_path, attributes, years):
    assert one_series(noise_images((1, 2, 2), **attributes), tmp_path).first.age_years == years


def test_rounded_positions_are_no_gap(tmp_path):
    truth = noise((120, 2, 2), (1, 1, 0.625))
    images = ct_series(truth.hu, truth.affine)
    for image in images:
        image.ImagePositionPatient = [round(value, 1) for value in image.ImagePositionPatient]
    assert one_series(images, tmp_path).stacks[0].grid.shape == (120, 2, 2)


def test_a_series_that_names_two_patients_is_declined(tmp_path):
    images = noise_images()
    images[5].PatientID = "OTHER"
    assert "more than one patient" in str(one_series(images, tmp_path).refusal)


@pytest.mark.parametrize("folder", ["odd-objects", "head-ge-tilt-4-slices", "seg-sr-examples"])
def test_real_objects_that_are_no_chest_volume_are_declined_by_their_headers(shared, folder):
    found = find_series(shared / "dicom" / folder)
    assert found
    assert all(series.refusal for series in found)


@pytest.mark.parametrize(
    ("kind", "kernels"),
    [
        (SOFT, ["STANDARD", "Soft", "B", "B31f", "Br40d 3", "I30f 2", "FC08", "FC18"]),
        (SHARP, ["LUNG", "BONEPLUS", "YB", "L", "B70f", "Bl57d 3", "FC51"]),
        (UNKNOWN, ["", "01"]),
    ],
)
def test_kernels_of_the_main_vendors_are_known(kind, kernels):
    assert {kernel: sharpness(kernel) for kernel in kernels} == dict.fromkeys(kernels, kind)
