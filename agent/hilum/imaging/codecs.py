"""A pydicom decoding plugin on imagecodecs, which is several times quicker and releases the GIL."""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

from hilum.imaging.codestreams import check_claim

PLUGIN = "hilum"
END_OF_IMAGE = b"\xff\xd9"
DECODERS = {
    uid.JPEGExtended12Bit: "jpeg8_decode",
    uid.JPEGLossless: "jpeg8_decode",
    uid.JPEGLosslessSV1: "jpeg8_decode",
    uid.JPEGLSLossless: "jpegls_decode",
    uid.JPEGLSNearLossless: "jpegls_decode",
    uid.JPEG2000Lossless: "jpeg2k_decode",
    uid.JPEG2000: "jpeg2k_decode",
    uid.HTJ2KLossless: "jpeg2k_decode",
    uid.HTJ2KLosslessRPCL: "jpeg2k_decode",
    uid.HTJ2K: "jpeg2k_decode",
    uid.RLELossless: "dicomrle_decode",
}
DECODER_DEPENDENCIES = dict.fromkeys(DECODERS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in DECODERS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    decode = getattr(imagecodecs, DECODERS[runner.transfer_syntax])
    if runner.transfer_syntax == uid.RLELossless:
        size = runner.rows * runner.columns * runner.samples_per_pixel * runner.pixel_dtype.itemsize
        if len(encoded) > 3 * size + 1024:  # a byte can unpack to 64
            raise ValueError("a compressed frame is far larger than its pixels")
        return bytes(decode(encoded, runner.pixel_dtype))
    # libjpeg would fill in a frame that stops early.
    if END_OF_IMAGE not in encoded[-16:] and not encoded.rstrip(b"\0").endswith(END_OF_IMAGE):
        raise ValueError("a compressed frame is cut short")
    check_claim(encoded, runner.rows, runner.columns)
    pixels = decode(encoded)
    if pixels.shape != (runner.rows, runner.columns):
        raise ValueError(f"a compressed frame of {pixels.shape} contradicts the header")
    return np.asarray(pixels).astype(runner.pixel_dtype, copy=False).tobytes()


for _syntax in DECODERS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))
