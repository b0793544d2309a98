import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from hilum.imaging.discovery import find_series
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.phantom.series import ct_series
from tests.support.scans import (
    SYNTAXES,
    as_multiframe,
    decode,
    noise,
    noise_images,
    one_series,
    transcoded,
)

SHAPE = (14, 16, 20)


def stored_as(kind):
    """Scanners store HU with an offset in 12 or 16 bits, or as they are, with a sign."""
    images = noise_images(SHAPE)
    for image, plane in zip(images, noise(SHAPE).hu, strict=True):
        if kind == "signed":
            image.set_pixel_data(plane, "MONOCHROME2", 16)
            image.RescaleIntercept = 0
        else:
            image.set_pixel_data((plane + 1024).astype(np.uint16), "MONOCHROME2", 12)
    return images


@pytest.mark.parametrize("kind", ["signed", "12 bits"])
@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_every_transfer_syntax_gives_the_same_values(tmp_path, syntax, kind):
    (series,) = find_series(transcoded(stored_as(kind), syntax, tmp_path))
    assert np.array_equal(decode(series).volume.hu, noise(SHAPE).hu)


def test_a_compressed_multiframe_image_is_read(tmp_path):
    (series,) = find_series(transcoded([as_multiframe(noise_images(SHAPE))], uid.JPEGLSLossless, tmp_path))
    assert np.array_equal(decode(series).volume.hu, noise(SHAPE).hu)


def test_each_slice_has_its_own_rescale(tmp_path):
    images = noise_images()
    images[3].RescaleSlope, images[3].RescaleIntercept = 2, -1000
    expected = noise().hu
    expected[3] = 2 * (expected[3] + 1024) - 1000
    assert np.array_equal(decode(one_series(images, tmp_path)).volume.hu, expected)


@pytest.mark.parametrize(
    ("stored", "declared"), [(-2000, True), (-2000, False), (-32768, False), (1064, True)]
)
def test_padding_becomes_air_and_tissue_of_that_value_stays(tmp_path, stored, declared):
    truth = noise((16, 8, 8))
    truth.hu[:] = 40  # which is stored as 1064
    truth.hu[:, [1, -2]] = truth.hu[:, :, [1, -2]] = -100
    truth.hu[:, [0, -1]] = truth.hu[:, :, [0, -1]] = -1024
    images = ct_series(truth.hu, truth.affine)
    for image in images:
        image.set_pixel_data(np.where(image.pixel_array == 0, stored, image.pixel_array), "MONOCHROME2", 16)
        if declared:
            image.add_new("PixelPaddingValue", "SS", stored)
    assert np.array_equal(decode(one_series(images, tmp_path)).volume.hu, truth.hu)


@pytest.fixture(
    scope="module", params=[uid.ImplicitVRLittleEndian, *SYNTAXES[2:]], ids=lambda each: each.keyword
)
def victim(request, tmp_path_factory):
    path = transcoded(noise_images(SHAPE), request.param, tmp_path_factory.mktemp("ct")) / "0007.dcm"
    return path, path.read_bytes()


@pytest.mark.filterwarnings("ignore:End of file")
@settings(max_examples=15)
@given(share=st.floats(0, 1))
def test_a_file_cut_anywhere_is_an_error_and_never_a_volume(victim, share):
    path, whole = victim
    path.write_bytes(whole[: int(share * (len(whole) - 10))])
    for series in find_series(path.parent):
        with pytest.raises((UnreadableError, DeclinedError), match=r"0007\.dcm|missing|single slice"):
            decode(series)
