"""Whatever is read ends in a result or in the one error that its caller expects.

FUZZ=30 runs thirty times as many examples.
"""

import gzip
import json
import os
import re
import zipfile
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from hilum.imaging.discovery import find_series
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.header import read_header
from hilum.imaging.series import DicomSeries
from hilum.node import returns
from hilum.node.door import TurnedAwayError
from hilum.node.flags.hl7 import read_acknowledgement
from hilum.node.settings import Address, Destination, Sender, Settings, SettingsError, load_settings
from hilum.reporting.seg_reading import SegError, SegFile
from tests.reporting.test_seg_reading import KINDS, VOLUME, stack, written  # noqa: F401
from tests.security.kit import as_file, new_door
from tests.support.scans import as_multiframe, decode, noise, noise_images, to_jpeg_2000

pytestmark = pytest.mark.filterwarnings("ignore")
REFUSALS = (DeclinedError, UnreadableError)
WORDS = [
    b"\xff" * 4,
    bytes(4),
    b"\xfe\xff\x00\xe0",
    b"\xfe\xff\xdd\xe0",
    b"SQ",
    b"UN",
    b"\\",
    b"\x7f\xff",
    b"\x80",
]
NUMBERS = [
    "0",
    "-0",
    "1",
    "-1",
    "0.5",
    "1e-300",
    "1e-9",
    "9e11",
    "1e308",
    "-1e308",
    "nan",
    "inf",
    "65536",
    "x",
    "",
]
numbers = st.sampled_from(NUMBERS)


def examples(count):
    return settings(max_examples=count * int(os.environ.get("FUZZ", 1)))


@st.composite
def damaged(draw, original, start=0, end=None):
    content, random = bytearray(original), draw(st.randoms(use_true_random=True))
    for word in draw(
        st.lists(st.sampled_from(WORDS) | st.binary(min_size=1, max_size=4), min_size=1, max_size=3)
    ):
        at = random.randrange(start, end or len(content))
        content[at : at + len(word)] = word
    return bytes(content[: random.randrange(len(content))] if random.random() < 0.1 else content)


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    door, _ = new_door(tmp_path_factory.mktemp("door"))
    scratch = door.spool.scratch / "ct.dcm"
    door.spool.receive = lambda encoded, *_: (scratch.write_bytes(encoded), scratch)[1]  # spares the flushes
    return door


def objects():
    def image(syntax):
        (one,) = noise_images(
            (1, 4, 4), SOPInstanceUID="1.2", StudyInstanceUID="1.3", SeriesInstanceUID="1.4"
        )
        one.file_meta.TransferSyntaxUID = syntax
        return one

    syntaxes = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian)
    images = [
        *map(image, syntaxes),
        to_jpeg_2000(image(syntaxes[0])),
        as_multiframe(noise_images((8, 4, 4), 9)),
    ]
    return st.one_of([damaged(as_file(each), 132) for each in images])


def through_the_node(door, encoded):
    """What the door takes must read the same after a restart, and must not trip the assembler."""
    with suppress(TurnedAwayError):
        instance = door.admit(0, "CT", encoded)
        again = read_header(door.spool.scratch / "ct.dcm")
        assert replace(again, file=Path()) == instance
        json.dumps(
            [instance.identity, instance.patient, instance.series_description], ensure_ascii=False
        ).encode()
        series = DicomSeries([again])
        _ = series.numbered_without_gap, series.unfinished, again.is_own
        with suppress(*REFUSALS):
            decode(series)


@examples(150)
@given(st.deferred(objects))
def test_damaged_objects(door, encoded):
    through_the_node(door, encoded)


@examples(80)
@given(st.data())
def test_wrong_values_of_any_vr(door, data):
    image = deepcopy(data.draw(st.sampled_from(IMAGES)))
    places = [image, *(item for each in image.iterall() if each.VR == "SQ" for item in each.value)][:8]
    place = data.draw(st.sampled_from([image, *places]))
    tag = data.draw(st.sampled_from([*place.keys(), *map(Tag, EXTRAS)]))
    value = data.draw(
        st.lists(numbers, max_size=6).map(lambda each: "\\".join(each).encode()) | st.binary(max_size=8)
    )
    vr = data.draw(
        st.sampled_from(["DS", "IS", "LO", "US", "SS", "FD", "UN", "OB", "PN", "AT", "UI", "SQ", "DA"])
    )
    place[tag] = RawDataElement(tag, vr, len(value), value, 0, False, True)
    try:
        encoded = as_file(image)
    except Exception:  # pydicom cannot write every such value
        return
    through_the_node(door, encoded)


IMAGES = [noise_images((1, 4, 4))[0], as_multiframe(noise_images((8, 4, 4), 9))]
EXTRAS = (
    "SpecificCharacterSet",
    "PatientAge",
    "PatientBirthDate",
    "TimezoneOffsetFromUTC",
    "PixelPaddingValue",
)


@examples(60)
@given(st.data())
def test_any_geometry(door, data):
    instance = door.admit(0, "CT", as_file(IMAGES[1]))
    frames = list(instance.frames)
    value = st.sampled_from([0.0, 1.0, -1.0, 1e-300, 1e-9, 1e-3, 9e11, -9e11]) | st.floats(-100, 100)
    for _ in range(data.draw(st.integers(1, 3))):
        name = data.draw(st.sampled_from(["position", "orientation", "pixel_spacing", "thickness"]))
        axis, new = data.draw(st.integers(0, 5)), data.draw(value)
        for index in data.draw(st.sampled_from([range(8), range(0, 8, 2), range(4), [3]])):
            old = getattr(frames[index], name)
            changed = (
                [new if i == axis % len(old) else each for i, each in enumerate(old)]
                if name != "thickness"
                else ()
            )
            frames[index] = replace(frames[index], **{name: tuple(changed) or abs(new) or None})
    series = DicomSeries([replace(instance, frames=tuple(frames), file=door.spool.scratch / "ct.dcm")])
    with suppress(*REFUSALS):
        volume = decode(series).volume
        assert np.isfinite(np.linalg.inv(volume.affine)).all()
        assert min(volume.spacing) > 1e-3


@pytest.fixture(scope="module")
def segs(tmp_path_factory):
    path = tmp_path_factory.mktemp("seg") / "seg.dcm"
    labels = (VOLUME.hu[:2] % 3).astype(np.uint8)
    return [(written(path, labels, VOLUME.affine, kind), path.read_bytes())[1] for kind in KINDS]


@examples(80)
@given(st.data())
def test_damaged_segs(segs, stack, tmp_path, data):  # noqa: F811
    (tmp_path / "seg.dcm").write_bytes(data.draw(st.one_of([damaged(each, 132) for each in segs])))
    with suppress(SegError, UnreadableError), returns._blaming():
        seg = SegFile(tmp_path / "seg.dcm")
        masks = [mask for index in (0, 1) for _, mask in seg.segments_on(stack, index, (1, 2))]
        assert isinstance(seg.source_series, set)
        shapes = {mask.shape for mask in masks}
        if shapes - {VOLUME.hu.shape[1:]}:
            pytest.fail(f"masks of {shapes}")


NIFTIS = [
    kind(noise().hu.T, noise().affine).to_bytes() for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image)
]


@examples(150)
@given(damaged(NIFTIS[0], 40, 124) | damaged(NIFTIS[0], 252, 352) | damaged(NIFTIS[1], 0, 500), st.booleans())
def test_damaged_nifti(tmp_path, content, packed):
    path = tmp_path / ("ct.nii.gz" if packed else "ct.nii")
    path.write_bytes(gzip.compress(content) if packed else content)
    with suppress(*REFUSALS):
        assert np.isfinite(decode(*find_series(path)).volume.affine).all()


def zips():
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/ct.dcm", as_file(IMAGES[1]))
        archive.writestr("é", b"notes")
    content = stream.getvalue()
    return damaged(content) | damaged(content, len(content) - 130)


@examples(120)
@given(st.deferred(zips))
def test_damaged_zips(tmp_path, content):
    (tmp_path / "ct.zip").write_bytes(content)
    for series in find_series(tmp_path / "ct.zip"):
        with suppress(*REFUSALS):
            decode(series)


PIECES = [
    "@",
    ":",
    "tls://",
    "redis://",
    "https://",
    "[",
    "]",
    "::1",
    ".",
    "/",
    "~",
    "\0",
    "A",
    "104",
    "²",
    "%",
    ",",
    "é",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=7).map("".join)
scalars = texts.map(lambda text: json.dumps(text, ensure_ascii=False)) | st.sampled_from(
    ["0", "-1", "1e999", "nan", "true", "2027-01-01", "9" * 30]
)
toml_values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda each: f"[{', '.join(each)}]")
        | st.tuples(st.sampled_from(["high", "x", "send_to"]), inner).map(
            lambda pair: "{{ {} = {} }}".format(*pair)
        )
    ),
    max_leaves=3,
)


@examples(80)
@given(st.sampled_from([*Settings.model_fields, "_env_file", "self"]), toml_values)
def test_any_settings_file(tmp_path, key, value):
    (file := tmp_path / "hilum.toml").write_text(f"{key} = {value}\n")
    try:
        load_settings(file).broker_url  # noqa: B018
    except SettingsError as error:
        named = re.match(r"\w*", str(error))[0]
        if not (named in (key, *Settings.model_fields) or "cannot be read as TOML" in str(error)):
            raise


@examples(150)
@given(texts | st.tuples(texts, texts).map(lambda pair: "{}@{}:104".format(*pair)))
def test_any_peer(text):
    for kind in (Sender, Address, Destination):
        try:
            peer = kind.parse(text)
        except ValueError as error:
            if "unlike" not in str(error):
                raise
        else:
            assert kind is Sender or (kind.parse(str(peer)) == peer and peer.host.encode("idna"))


@examples(100)
@given(damaged(b"MSH|^~\\&|RIS||||||ACK|1|P|2.5.1\rMSA|AE|42|\rERR|||207|E||||why\r") | st.binary())
def test_any_acknowledgement(reply):
    if answer := read_acknowledgement(reply):
        assert b"MSA" in reply
        assert "".join(answer).encode() is not None
