"""One lesion in the left lung must stay on the left, in every output, however the scan is stored."""

import numpy as np
import pytest
import SimpleITK
from PIL import Image

from hilum import analyse, write_outputs
from hilum.phantom.series import ct_series, save_series
from hilum.reporting import key_image
from hilum.reporting.concepts import segment_of
from hilum.segmentation.masks import Opacity
from tests.support.programs import dicom_errors
from tests.support.results import centroid, itk_segments, report_groups
from tests.support.scans import LEFT_LESION, as_multiframe, reorient, small_chest, tilt

LAYOUTS = {
    "HFS": lambda volume: reorient(volume),
    "FFS": lambda volume: reorient(volume, "xz"),
    "HFP": lambda volume: reorient(volume, "xy"),
    "FFP": lambda volume: reorient(volume, "yz"),
    "HFDR": lambda volume: reorient(volume, "x", swap=True),
    "HFDL": lambda volume: reorient(volume, "y", swap=True),
    "FFDR": lambda volume: reorient(volume, "z", swap=True),
    "FFDL": lambda volume: reorient(volume, "xyz", swap=True),
    "tilted": lambda volume: tilt(volume, 12),
    "multiframe": lambda volume: reorient(volume, "xz"),
}
GROUND_GLASS, LEFT_LUNG, RIGHT_LUNG = 8, 1, 2


@pytest.mark.usefixtures("by_rule")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_left_lesion_stays_left(tmp_path, layout):
    images = ct_series(*LAYOUTS[layout](small_chest(LEFT_LESION)))
    images = [as_multiframe(images)] if layout == "multiframe" else images
    out = tmp_path / "out"
    # Every layout is one volume by the time it is segmented, so the networks need see only two.
    segmenter = "hilum" if layout in ("FFDL", "tilted") else "rule"
    summary = write_outputs(
        analyse(save_series(images, tmp_path / "ct"), segmenter=segmenter, plugins=()), out
    )

    assert summary["lungs"]["left"]["opacity_percent"] > 4
    assert summary["lungs"]["right"]["opacity_percent"] < 1
    groups = report_groups(out / "sr.dcm")
    assert groups["Left lung"]["Involvement by opacity"] == summary["lungs"]["left"]["opacity_percent"]
    assert dicom_errors(out / "seg.dcm") == []

    if layout != "tilted":  # ITK has no sheared grids: test_seg.py covers those
        segments = itk_segments(out / "seg.dcm", tmp_path / "dcmqi")
        assert centroid(segments[LEFT_LUNG])[0] > 40
        assert centroid(segments[RIGHT_LUNG])[0] < -40
        assert centroid(segments[GROUND_GLASS]) == pytest.approx(LEFT_LESION[0].centre, abs=12)
        in_nifti = centroid(SimpleITK.ReadImage(out / "opacities.nii.gz") == Opacity.GROUND_GLASS)
        assert in_nifti == pytest.approx(centroid(segments[GROUND_GLASS]), abs=0.01)

    views = np.asarray(Image.open(out / "key.png"))[:, key_image.MARGIN : key_image.PANEL - 20]
    _, x = np.nonzero((views == segment_of(Opacity.GROUND_GLASS).colour).all(axis=2))
    assert np.mean(x % (key_image.VIEW[0] + key_image.GAP) > key_image.VIEW[0] / 2) > 0.8  # where L stands
