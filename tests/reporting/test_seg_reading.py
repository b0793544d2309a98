"""SEGs as editors write them land on the right pixels, or are refused."""

import highdicom as hd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.sr.codedict import codes

from hilum.imaging.volume import Volume
from hilum.phantom.series import ct_series
from hilum.reporting.seg_reading import SegError, SegFile
from tests.support.scans import noise, one_series, reorient

VOLUME = noise((14, 7, 9))
KINDS = [
    ("BINARY", uid.ExplicitVRLittleEndian),
    ("BINARY", uid.ImplicitVRLittleEndian),
    ("FRACTIONAL", uid.RLELossless),
    ("LABELMAP", uid.ExplicitVRLittleEndian),
]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return one_series(ct_series(VOLUME.hu, VOLUME.affine), tmp_path_factory.mktemp("ct")).stacks[0]


def written(path, labels, affine, kind=KINDS[0]):
    sources = ct_series(labels.astype(np.int16), affine, ReferringPhysicianName="")
    segments = [
        hd.seg.SegmentDescription(n, "S", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL") for n in (1, 2)
    ]
    identity = (uid.generate_uid(), 1, uid.generate_uid(), 1, "E", "E", "1", "1")
    hd.seg.Segmentation(sources, labels, kind[0], segments, *identity, transfer_syntax_uid=kind[1]).save_as(
        path
    )
    return SegFile(path)


@settings(max_examples=16)
@given(st.sets(st.sampled_from("xyz")), st.booleans(), st.integers(0, 3), st.sampled_from(KINDS))
def test_a_flipped_turned_or_cropped_seg_lands_on_its_pixels(stack, tmp_path, flips, swap, crop, kind):
    truth = np.zeros(VOLUME.hu.shape, np.uint8)
    inner = np.s_[crop:, crop:-1, crop:]
    truth[inner] = VOLUME.hu[inner] % 3
    affine = VOLUME.affine.copy()
    affine[:3, 3] = VOLUME.affine[:3] @ (crop, crop, crop, 1)
    labels, affine = reorient(Volume(truth[inner], affine), sorted(flips), swap)
    seg = written(tmp_path / "seg.dcm", np.ascontiguousarray(labels), affine, kind)
    found = np.zeros_like(truth)
    for index, plane in enumerate(found):
        for number, mask in seg.segments_on(stack, index, (1, 2)):
            plane[mask] = number
    assert np.array_equal(found, truth)


@pytest.mark.parametrize("move", [(0, 3, 0.35), (2, 3, 2.5), (2, 3, 70), (0, 0, 0.05)])
def test_a_seg_on_another_grid_is_refused(stack, tmp_path, move):
    affine = VOLUME.affine.copy()
    affine[move[:2]] += move[2]
    with pytest.raises(SegError, match="not on the pixel grid"):
        written(tmp_path / "seg.dcm", np.ones(VOLUME.hu.shape, np.uint8), affine).place(stack)
