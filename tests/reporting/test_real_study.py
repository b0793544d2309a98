"""The three DICOM objects of a real study, read by DCMTK, dicom3tools, dcmqi and highdicom."""

import json

import highdicom as hd
import numpy as np
import pytest
import SimpleITK
from PIL import Image
from pydicom import dcmread

from hilum import about, analyse, write_outputs
from tests.support.programs import call, dicom_errors
from tests.support.results import itk_segments, report_groups

SEGMENTS = [
    ("lungs", 1),
    ("lungs", 2),
    *(("lobes", n) for n in range(1, 6)),
    ("opacities", 1),
    ("opacities", 2),
]


@pytest.fixture(scope="module")
def out(covid, tmp_path_factory):
    folder = tmp_path_factory.mktemp("covid")
    write_outputs(analyse(covid), folder)
    return folder


@pytest.fixture(scope="module")
def summary(out):
    return json.loads((out / "result.json").read_text())


def test_bilateral_ground_glass_is_found_and_flagged(summary):
    assert (summary["status"], summary["priority"], summary["incomplete"]) == ("analysed", "high", False)
    assert 4000 < summary["lung_ml"] < 4800
    assert all(2 < lung["opacity_percent"] < 20 for lung in summary["lungs"].values())
    assert summary["ground_glass_ml"] > summary["consolidation_ml"] > 0
    assert len(summary["radiomics"]) == 107
    assert summary["radiomics"]["original_shape_VoxelVolume"] == pytest.approx(
        1000 * summary["lung_ml"], 0.01
    )


@pytest.mark.parametrize("name", ["seg.dcm", "sr.dcm", "key.dcm"])
def test_each_object_is_valid_and_belongs_to_the_study(out, covid, name):
    assert dicom_errors(out / name) == []
    source, result = dcmread(next(covid.iterdir())), dcmread(out / name, stop_before_pixels=True)
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "StudyDate", "AccessionNumber"):
        assert result[keyword].value == source[keyword].value
    assert result.SeriesInstanceUID != source.SeriesInstanceUID
    assert "research use" in result.SeriesDescription
    assert about.NOTICE.encode() in (out / name).read_bytes()


def test_dcmqi_gives_back_the_same_voxels_in_the_same_place(out, tmp_path):
    segments = itk_segments(out / "seg.dcm", tmp_path / "dcmqi")
    assert sorted(segments) == list(range(1, 10))
    masks = {name: SimpleITK.ReadImage(out / f"{name}.nii.gz") for name, _ in SEGMENTS}
    for number, (name, label) in enumerate(SEGMENTS, 1):
        mask, theirs = masks[name], segments[number]
        assert theirs.GetSpacing() == pytest.approx(mask.GetSpacing())
        assert theirs.GetDirection() == pytest.approx(mask.GetDirection())
        x, y, z = mask.TransformPhysicalPointToContinuousIndex(theirs.GetOrigin())
        assert (x, y, z) == pytest.approx((0, 0, round(z)), abs=1e-3)
        ours = SimpleITK.GetArrayViewFromImage(mask) == label
        assert np.array_equal(
            SimpleITK.GetArrayViewFromImage(theirs) > 0, ours[round(z) :][: theirs.GetDepth()]
        )
        assert np.count_nonzero(SimpleITK.GetArrayViewFromImage(theirs)) == ours.sum()


def test_each_frame_names_the_image_that_it_lies_on(out, covid):
    headers = [dcmread(path, stop_before_pixels=True) for path in covid.iterdir()]
    positions = {each.SOPInstanceUID: each.ImagePositionPatient for each in headers}
    for frame in dcmread(out / "seg.dcm", stop_before_pixels=True).PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient == positions[source]


def test_the_sr_says_what_the_json_says(out, summary):
    dump = call("dsrdump", "+Pl", out / "sr.dcm")
    assert "Imaging Measurement Report" in dump.stdout
    assert not [line for line in dump.stderr.splitlines() if line.startswith("E:")]
    groups = report_groups(out / "sr.dcm")
    assert groups["Summary"]["Suggested worklist priority"] == "High"
    assert groups["Both lungs"]["Volume"] == summary["lung_ml"]
    assert groups["severity"]["CT severity score (0-25)"] == summary["findings"]["severity"]["score"]
    for name, lobe in summary["lobes"].items():
        group = groups[f"{name.replace('_', ' ').capitalize()} lobe (estimated)"]
        assert (group["Volume"], group["Involvement by opacity"]) == (lobe["ml"], lobe["opacity_percent"])
    features = {name: groups["Radiomics of both lungs"][name] for name in summary["radiomics"]}
    assert features == pytest.approx(summary["radiomics"], rel=1e-8)


def test_the_sr_refers_to_each_segment_of_the_seg(out):
    seg = dcmread(out / "seg.dcm", stop_before_pixels=True)
    groups = hd.sr.srread(out / "sr.dcm").content.get_volumetric_roi_measurement_groups()
    assert len(groups) == len(seg.SegmentSequence)
    for group, segment in zip(groups, seg.SegmentSequence, strict=True):
        assert group.referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
        assert group.referenced_segment.referenced_segment_numbers == [segment.SegmentNumber]
        assert group.tracking_uid == segment.TrackingUID


def test_the_key_image_holds_the_picture(out):
    assert np.array_equal(dcmread(out / "key.dcm").pixel_array, Image.open(out / "key.png"))
