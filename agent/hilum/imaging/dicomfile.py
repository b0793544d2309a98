"""Opening DICOM files, with one clear error for each way in which they are damaged."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, cast

from pydicom import Dataset, dcmread
from pydicom.pixels.utils import get_expected_length
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from hilum.imaging.errors import UnreadableError

File = Path | zipfile.Path


def looks_like_dicom(start: bytes) -> bool:
    """Old exports lack the preamble, and begin with group 0008."""
    return start[128:132] == b"DICM" or (start[:2] == b"\x08\x00" and start[3:4] == b"\x00")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Blame the file for whatever a parser or a codec raises, but not for the machine's troubles."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = " ".join(str(error).split()) or type(error).__name__
        raise UnreadableError(f"{name} is corrupt or truncated: {cause}") from error


def parse(stream: IO[bytes], *, pixels: bool) -> Dataset:
    dataset = dcmread(cast(BinaryIO, stream), stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    return dataset


def load(file: File, *, pixels: bool) -> Dataset:
    with file.open("rb") as stream:
        return parse(stream, pixels=pixels)


def check_pixel_data(dataset: Dataset) -> None:
    """pydicom reads a truncated file without complaint, so measure what it found."""
    if not (data := dataset.get("PixelData")):
        raise ValueError("the pixel data is missing or cut short")
    if not UID(dataset.file_meta.TransferSyntaxUID).is_encapsulated:
        expected = get_expected_length(dataset)
        if len(data) < expected:
            raise ValueError(f"the pixel data holds {len(data)} of {expected} bytes")
