"""Files that are small, and would cost a great deal if they were believed."""

import gzip
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from hilum.imaging import discovery, limits
from hilum.imaging.discovery import find_series
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.header import describe
from hilum.node.door import TurnedAwayError
from hilum.node.intake import keep_patient
from hilum.node.privacy import make_private
from hilum.node.tables import JobRow, SeriesRow
from hilum.phantom.series import save_series
from hilum.reporting.seg_reading import SegError, SegFile
from tests.security.kit import ITEM, as_file, element, framed, image_body, nested, new_door
from tests.support.scans import as_multiframe, decode, noise, noise_images, one_series

IMPLICIT, DEFLATED = uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian


@contextmanager
def cheaply_refused(kind, cause):
    tracemalloc.start()
    try:
        with pytest.raises(kind, match=cause):
            yield
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def deflated(body):
    return framed(zlib.compress(body, 1, -zlib.MAX_WBITS), DEFLATED)


BOMBS = {
    "open nesting": (lambda: framed(nested(2000, defined=False)), "32 nested sequences"),
    "closed nesting": (lambda: framed(nested(33, defined=True)), "32 nested sequences"),
    "implicit nesting": (lambda: framed(nested(33, defined=True, vr=b""), IMPLICIT), "32 nested sequences"),
    "nesting as UN": (lambda: framed(nested(33, defined=False, vr=b"UN")), "32 nested sequences"),
    "deflated nesting": (lambda: deflated(nested(33, defined=False)), "32 nested sequences"),
    "items": (lambda: framed(element(0x00081140, (ITEM + bytes(4)) * 3000)), "2000 sequence items"),
    "elements": (lambda: framed(element(0x00091001, b"", b"OB") * 6000), "5000 elements"),
    "values": (lambda: framed(element(0x00200032, b"1\\" * 10**6, b""), IMPLICIT), r"KiB in \(0020,0032\)"),
    "text": (lambda: framed(image_body(PatientID="x" * 2000)), "1024 characters in PatientID"),
    "a false length": (lambda: framed(element(0x00091001, b"", b"OB", 2**32 - 2)), "cut short"),
    "deflate": (lambda: deflated(bytes(40 << 20)), "32 MiB once it is inflated"),
}


@pytest.mark.filterwarnings("ignore:The value length")
@pytest.mark.parametrize("name", BOMBS)
def test_a_costly_header_is_refused_at_the_door_and_in_a_folder(tmp_path, monkeypatch, name):
    for limit, value in (("MAX_ITEMS", 2000), ("MAX_ELEMENTS", 5000), ("MAX_INFLATED_BYTES", 32 << 20)):
        monkeypatch.setattr(limits, limit, value)  # benchmarks/limits.py tries the real ones
    (door, _), (make, cause) = new_door(tmp_path), BOMBS[name]
    (tmp_path / "ct.dcm").write_bytes(encoded := make())
    with cheaply_refused(TurnedAwayError, cause):
        door.admit(0, "CT", encoded)
    with cheaply_refused(UnreadableError, cause):
        decode(*find_series(tmp_path / "ct.dcm"))


def test_what_is_odd_but_within_the_limits_is_taken(tmp_path):
    door, _ = new_door(tmp_path)
    contour = element(0x30060050, b"1\\" * 50_000, b"")
    for encoded in (
        framed(nested(32, defined=False) + image_body()),
        framed(image_body() + b"litter at the end"),
        framed(element(0, bytes(4), b"") + image_body()),
        framed(image_body(implicit=True) + contour, IMPLICIT),
        deflated(image_body() + element(0xFFFCFFFC, bytes(6 << 20), b"OB")),
        image_body(),
        image_body(implicit=True),
    ):
        assert door.admit(0, "CT", encoded).matrix == (4, 4)


def test_a_patient_after_the_pixels_does_not_count(tmp_path):
    body = image_body(implicit=True, PatientID="FIRST") + element(0x00100020, b"SECOND", b"")
    assert new_door(tmp_path)[0].admit(0, "CT", framed(body, IMPLICIT)).patient_id == "FIRST"


def test_an_image_that_is_left_in_the_stream_is_still_measured(tmp_path):
    with pytest.raises(TurnedAwayError, match="cut short"):
        new_door(tmp_path)[0].admit(0, "CT", as_file(noise_images((1, 512, 512))[0])[:-2])


def test_too_many_frames_are_refused_before_they_are_read(tmp_path):
    image = as_multiframe(noise_images((2, 4, 4)))
    image.NumberOfFrames = limits.MAX_SLICES + 1
    with pytest.raises(TurnedAwayError, match="past the limit of 10000 frames"):
        new_door(tmp_path)[0].admit(0, "CT", as_file(image))


@pytest.mark.parametrize(
    ("syntax", "encode", "marker", "offset", "claim"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, b"\xff\xf7", 5, b"\xea\x60" * 2),
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True),
            b"\xff\xc3",
            5,
            b"\xea\x60" * 2,
        ),
        (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode, b"\xff\x51", 6, b"\0\0\xea\x60" * 2),
    ],
    ids=["JPEG-LS", "JPEG", "JP2"],
)
def test_a_codec_is_not_given_a_frame_that_claims_more_than_the_header(
    tmp_path, syntax, encode, marker, offset, claim
):
    stream = bytearray(encode(np.zeros((6, 8), np.uint16)))
    start = stream.index(marker) + offset
    stream[start : start + len(claim)] = claim
    images = noise_images()
    for image in images:
        image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([bytes(stream)]), syntax
        image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    with pytest.raises(UnreadableError, match=r"60000 × 60000 × 1 contradicts|4096 tiles"):
        decode(one_series(images, tmp_path))


def test_pixels_of_next_to_no_size_are_declined(tmp_path):
    with pytest.raises(DeclinedError, match="no valid PixelSpacing"):
        decode(one_series(noise_images(PixelSpacing=["1e-300", "0.7"]), tmp_path))


def test_a_seg_with_a_vast_matrix_is_refused(tmp_path):
    (image,) = noise_images((1, 4, 4))
    image.Rows, image.Columns, image.NumberOfFrames = 60_000, 60_000, 1
    (tmp_path / "seg.dcm").write_bytes(as_file(image))
    with pytest.raises(SegError, match="past the limit of 2048"):
        SegFile(tmp_path / "seg.dcm")


def test_a_nifti_header_reserves_nothing_by_its_claims(tmp_path):
    whole = bytearray(nibabel.Nifti1Image(noise().hu.T, noise().affine).to_bytes())
    extended = whole[:348] + b"\1\0\0\0" + struct.pack("<ll", 2**31 - 16, 0) + whole[360:]
    (tmp_path / "extended.nii").write_bytes(extended)
    assert decode(*find_series(tmp_path / "extended.nii")).volume.hu.shape == noise().hu.shape
    whole[42:48] = struct.pack("<3h", 1000, 1000, 500)
    for name, content in (("vast.nii", whole), ("vast.nii.gz", gzip.compress(whole))):
        (tmp_path / name).write_bytes(content)
        with cheaply_refused(UnreadableError, "too small for the voxels"):
            decode(*find_series(tmp_path / name))


def test_the_names_in_a_zip_never_become_paths(tmp_path):
    door, events = new_door(tmp_path / "a" / "data")
    names = ("../../escaped", str(tmp_path / "escaped"), "..\\escaped", "a/../../../escaped")
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        for name, image in zip(names, noise_images((4, 4, 4)), strict=True):
            archive.writestr(zipfile.ZipInfo(name), as_file(image))
    assert len(find_series(tmp_path / "ct.zip")[0].instances) == 4
    for member in discovery.members(tmp_path / "ct.zip"):
        door.admit(0, "upload", member.read_bytes())
    assert {event.path.parent for event in events} == {door.spool.incoming}
    assert not list(tmp_path.rglob("*escaped*"))


@pytest.mark.parametrize(
    ("names", "method", "cause"),
    [
        (["a"], zipfile.ZIP_BZIP2, "not packed by deflate"),
        (["a/" * 200 + "b"], zipfile.ZIP_STORED, "32 folders a name"),
        (map(str, range(100)), zipfile.ZIP_STORED, "list of files"),
    ],
)
def test_a_costly_zip_is_refused(tmp_path, monkeypatch, names, method, cause):
    monkeypatch.setattr(discovery, "MAX_ZIP_INDEX_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "ct.zip", "w", method) as archive:
        for name in names:
            archive.writestr(name, b"")
    with pytest.raises(UnreadableError, match=cause):
        decode(*find_series(tmp_path / "ct.zip"))


@pytest.mark.parametrize("folder", ["before", "later"])
def test_copies_under_another_patient_are_declined_in_any_order(tmp_path, folder):
    save_series(images := noise_images(), tmp_path / "images")
    copies = deepcopy(images[:3])
    for image in copies:
        image.PatientID = "another"
    save_series(copies, tmp_path / folder)
    with pytest.raises(DeclinedError, match="more than one patient"):
        decode(*find_series(tmp_path))


def test_a_result_stays_with_its_patient_though_most_images_name_another():
    row = SeriesRow(patient_id="SECOND", jobs=[JobRow(patient_id="FIRST", published_at=1.0)])
    images = noise_images((1, 4, 4), PatientID="FIRST") + noise_images((3, 4, 4), PatientID="SECOND")
    keep_patient(row, [describe(image, Path()) for image in images])
    assert row.patient_id == "FIRST"


def test_a_folder_that_everyone_shares_is_not_closed(tmp_path, caplog):
    (tmp_path / "common").mkdir()
    (tmp_path / "common").chmod(0o1777)
    make_private(tmp_path / "common")
    assert (tmp_path / "common").stat().st_mode & 0o7777 == 0o1777
    assert "Other users can enter" in caplog.text
