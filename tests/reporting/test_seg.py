import highdicom as hd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread

from hilum import write_outputs
from hilum.phantom.series import ct_series
from hilum.reporting.concepts import SEGMENTS
from tests.support.analyses import result_of
from tests.support.scans import noise, noise_images, one_series, reorient, tilt


def one_hot(result):
    """Indexed (slice, row, column, segment), from feet to head."""
    scan, masks = result.analysis.scan, result.analysis.study.masks
    return np.stack([scan.grid.to_source(each.labels(masks)) == each.part for each in SEGMENTS], axis=-1)


@settings(max_examples=8)
@given(
    rows=st.integers(3, 9),
    columns=st.integers(3, 9),
    flips=st.sets(st.sampled_from("xyz")),
    swap=st.booleans(),
    degrees=st.sampled_from([0, 20]),
)
def test_each_source_image_gets_its_own_pixels_back(tmp_path_factory, rows, columns, flips, swap, degrees):
    """Frames of a size that is no multiple of 8 share their bytes."""
    folder, volume = tmp_path_factory.mktemp("seg"), noise((14, rows, columns))
    images = ct_series(*(tilt(volume, degrees) if degrees else reorient(volume, flips, swap)))
    result = result_of(one_series(images, folder / "ct"))
    write_outputs(result, folder, nifti=False)
    images.sort(key=lambda image: image.ImagePositionPatient[2])
    seg = hd.seg.segread(folder / "seg.dcm")
    assert np.array_equal(
        seg.get_pixels_by_source_instance([x.SOPInstanceUID for x in images]), one_hot(result)
    )
    positions = {image.SOPInstanceUID: image.ImagePositionPatient for image in images}
    for frame in seg.PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient == positions[source]
    orientation = seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient
    assert orientation == pytest.approx(images[0].ImageOrientationPatient)


def test_the_frames_are_those_that_highdicom_would_write(tmp_path):
    images = noise_images((14, 16, 16))
    result = result_of(one_series(images, tmp_path / "ct"))
    write_outputs(result, tmp_path, nifti=False)
    ours = hd.seg.segread(tmp_path / "seg.dcm")
    descriptions = [ours.get_segment_description(number) for number in ours.segment_numbers]
    arguments = ("BINARY", descriptions, hd.UID(), 1, hd.UID(), 1, "maker", "model", "1", "0")
    hd.seg.Segmentation(images, one_hot(result), *arguments).save_as(tmp_path / "plain.dcm")

    def frames(seg):
        found = {}
        for group, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
            segment, _rank = group.FrameContentSequence[0].DimensionIndexValues
            del group.FrameContentSequence  # highdicom counts positions from the other end
            z = group.PlanePositionSequence[0].ImagePositionPatient[2]
            found[segment, z] = group.to_json_dict(), pixels.tolist()
        return found

    assert frames(dcmread(tmp_path / "seg.dcm")) == frames(dcmread(tmp_path / "plain.dcm"))
