"""What the pixels rule out, with the real networks."""

import os
from dataclasses import replace

import numpy as np
import pytest
from pydicom import dcmread
from scipy import ndimage

from hilum import Priority, analyse, find_series
from hilum.analysis.pipeline import analyse_study
from hilum.imaging.series import Scan
from hilum.phantom.series import ct_series, save_series
from tests.support.scans import LEFT_LESION, chest_images, decode, small_chest

pytestmark = pytest.mark.usefixtures("few_features")


class InMemory:
    def __init__(self, volume, hu):
        self.volume = replace(volume, hu=np.ascontiguousarray(hu, np.int16))

    def decoders(self):
        return [lambda: Scan(self.volume, None)]


@pytest.fixture(scope="module")
def clear(shared):
    return decode(*find_series(shared / "dicom" / "clear-lidc-0028")).volume


@pytest.fixture(scope="module")
def untouched(few_features, clear):
    return analyse(InMemory(clear, clear.hu))


def test_the_synthetic_chest_is_flagged_only_with_its_lesions():
    sick, well = small_chest(), small_chest(())
    assert analyse(InMemory(sick, sick.hu)).priority is Priority.HIGH
    assert analyse(InMemory(well, well.hu)).priority is Priority.ROUTINE


def test_a_real_clear_chest_is_routine_and_complete(untouched):
    assert (untouched.priority, untouched.analysis.warnings) == (Priority.ROUTINE, [])


@pytest.mark.parametrize(
    ("part", "warning", "priority"),
    [
        (np.s_[:-14], "apices are cut off", Priority.ROUTINE),
        (np.s_[:70], "apices are cut off; much of the lungs is missing", Priority.NOT_ASSESSED),
        (np.s_[55:], "bases are cut off; much of the lungs is missing", Priority.NOT_ASSESSED),
    ],
)
def test_a_clipped_clear_chest_is_routine_only_if_little_is_missing(clear, part, warning, priority):
    result = analyse(InMemory(clear, clear.hu[part]))
    assert warning in result.analysis.warnings[0]
    assert result.priority is priority


def test_a_field_of_view_for_the_heart_is_incomplete(clear):
    analysis = analyse(InMemory(clear, clear.hu[:, :, 130:380])).analysis
    assert "sides are cut off; much of the lungs is missing" in analysis.warnings[0]


def test_half_a_sick_chest_still_raises_its_flag():
    sick = small_chest()
    result = analyse(InMemory(sick, sick.hu[:36]))
    assert result.analysis.study.coverage.much_missing
    assert result.priority is Priority.HIGH


def test_an_abdomen_with_lung_bases_is_declined(shared):
    volume = decode(*find_series(shared / "masks/unoutlined_no_pneumonia/crlm-1006/ct.nii.gz")).volume
    below = round(200 / volume.spacing[0])  # the shared copy was cropped to the lungs
    result = analyse(InMemory(volume, np.pad(volume.hu, ((below, 0), (0, 0), (0, 0)), "edge")))
    assert "an abdomen, not a chest" in result.reason


def test_a_head_is_declined(shared, tmp_path):
    (head,) = find_series(shared / "dicom" / "head-ge-tilt-4-slices")
    planes = [dcmread(instance.file) for instance in head.instances]
    hu = np.repeat([plane.pixel_array + np.int16(plane.RescaleIntercept) for plane in planes], 10, axis=0)
    folder = save_series(ct_series(hu, np.diag([*planes[0].PixelSpacing, 4.0, 1.0])), tmp_path)
    assert analyse(folder).reason == "No lungs were found: it is not a chest CT."


@pytest.mark.parametrize("filling", [-1000, -800, -650], ids=["air", "foam", "cork"])
def test_a_chest_shaped_test_object_is_declined(filling):
    volume = small_chest(())
    body = np.stack([ndimage.binary_fill_holes(plane > -300) for plane in volume.hu])
    cavities = ndimage.binary_closing(body & (volume.hu < -400), np.ones((1, 5, 5)))
    hu = np.where(cavities, filling, np.where(body, 120, -1000)) + np.random.default_rng(0).normal(
        0, 12, body.shape
    )
    result = analyse(InMemory(volume, hu))
    assert (result.status, result.priority) == ("declined", Priority.NOT_ASSESSED)


def test_values_that_are_not_hounsfield_units_are_declined():
    volume = small_chest()
    assert "not a chest in Hounsfield units" in analyse(InMemory(volume, volume.hu + 1024)).reason


def test_a_chest_within_a_whole_body_scan_is_complete():
    volume = small_chest()
    result = analyse(InMemory(volume, np.pad(volume.hu, ((160, 50), (0, 0), (0, 0)), "edge")))
    assert (result.priority, result.analysis.warnings) == (Priority.HIGH, [])


def test_the_soft_kernel_is_chosen_where_descriptions_are_alike(shared):
    chosen, other = analyse_study(find_series(shared / "dicom/two-series-lung-pet-ct-dx-a0001"), analyse)
    assert chosen.analysis.scan.stack.middle.kernel == "B"
    assert "has a softer kernel" in other.reason


@pytest.mark.parametrize("airless", [0.3, 0.5])
def test_ground_glass_throughout_the_lungs_is_never_routine(clear, untouched, airless):
    lungs = untouched.analysis.study.lungs.mask
    result = analyse(InMemory(clear, clear.hu + airless * lungs * (35 - clear.hu)))
    assert result.priority is not Priority.ROUTINE
    dense = any("dense throughout" in warning for warning in result.analysis.warnings)
    assert dense or result.analysis.study.measurements.total.opacity_percent > 75


def test_a_whole_thick_series_beats_a_clipped_thin_one(tmp_path):
    thin = chest_images(step_mm=2.5, StudyInstanceUID="1.2.840.99.1", SeriesNumber=1)
    save_series(thin[:80], tmp_path / "thin")
    save_series(chest_images(StudyInstanceUID="1.2.840.99.1", SeriesNumber=2), tmp_path / "thick")
    chosen, other = analyse_study(find_series(tmp_path), analyse)
    assert chosen.series.name == "series 2"
    assert other.reason == "Passed over for series 2, which shows more of the lungs."


def test_a_targeted_reconstruction_does_not_beat_a_barely_clipped_chest(tmp_path):
    study = {"StudyInstanceUID": "1.2.840.99.1"}
    thin = small_chest(LEFT_LESION, step_mm=2.5)
    save_series(ct_series(thin.hu[:, :, :96], thin.affine, SeriesNumber=1, **study), tmp_path / "right")
    save_series(chest_images(LEFT_LESION, SeriesNumber=2, **study)[8:], tmp_path / "both")
    result = analyse(tmp_path)
    assert (result.series.name, result.priority) == ("series 2", Priority.HIGH)


@pytest.mark.parametrize(
    "lobes", [[2], [3], [4], [4, 5]], ids=["left lower", "right upper", "middle", "right middle and lower"]
)
def test_a_lobe_without_air_is_never_routine(clear, untouched, lobes):
    filled = np.isin(untouched.analysis.study.masks.lobes, lobes)
    hu = clear.hu.copy()
    filled = ndimage.binary_dilation(filled, iterations=2) & (hu < 0)
    hu[filled] = np.random.default_rng(0).normal(35, 15, filled.sum())
    assert analyse(InMemory(clear, hu)).priority is not Priority.ROUTINE


def test_a_gap_declines_a_series_only_if_it_is_in_the_lungs(tmp_path):
    volume = small_chest()
    images = ct_series(np.pad(volume.hu, ((40, 0), (0, 0), (0, 0)), "edge"), volume.affine)
    below = analyse(save_series(images[:10] + images[11:], tmp_path / "below"))
    assert below.priority is Priority.HIGH
    assert "Slices are missing" in below.analysis.warnings[0]
    for index in (52, 70, 92):
        inside = analyse(save_series(images[:index] + images[index + 1 :], tmp_path / str(index)))
        assert (inside.status, inside.reason[:18]) == ("declined", "Slices are missing")


def test_a_file_without_a_header_fails_the_series_that_it_leaves_a_gap_in(tmp_path):
    os.truncate(save_series(chest_images(), tmp_path) / "0030.dcm", 200)
    result = analyse(tmp_path)
    assert result.status == "failed"
    assert result.reason.startswith("0030.dcm is corrupt or truncated")


def test_a_child_is_never_routine(tmp_path):
    result = analyse(save_series(chest_images((), PatientAge="012Y"), tmp_path))
    assert result.priority is Priority.NOT_ASSESSED
    assert "child" in result.analysis.warnings[0]
