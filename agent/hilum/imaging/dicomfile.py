"""Opening DICOM files, with one clear error for each way in which they are damaged."""

import errno
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, BinaryIO, cast

from pydicom import Dataset, FileDataset, FileMetaDataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.utils import get_expected_length

from hilum.imaging import limits
from hilum.imaging.errors import LimitError, UnreadableError
from hilum.imaging.structure import PIXELS, Walk

File = Path | zipfile.Path

LIGHT_BYTES, LIGHT_ELEMENTS = 4 << 20, 10_000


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
    except LimitError as error:
        raise UnreadableError(f"{name} is {error}") from None
    except Exception as error:
        # A wild offset in a file ends in a seek that the system calls invalid.
        if isinstance(error, OSError) and error.errno not in (None, 0, errno.EINVAL):
            raise
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise UnreadableError(f"{name} is corrupt or truncated: {cause}") from error


def parse(
    stream: IO[bytes], *, pixels: bool, lazy: bool = False, heavy: Callable[[], object] = lambda: None
) -> Dataset:
    """Within the limits. `lazy` leaves long values in the stream, and `heavy` is told before a great cost."""
    preamble, meta = parse_meta(stream, heavy)
    if _peek(stream, 2) == b"\0\0":  # some writers keep the command that brought the object
        _read(stream, uid.ImplicitVRLittleEndian, lambda tag: tag >> 16 != 0, heavy)
    if not meta.get("TransferSyntaxUID"):
        meta.TransferSyntaxUID = _guess_syntax(_peek(stream, 6))
    if meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        stream = _inflated(stream, heavy)
    dataset = _read(stream, meta.TransferSyntaxUID, None if pixels else PIXELS.__contains__, heavy, lazy)
    implicit, little = map(bool, dataset.original_encoding)
    whole = FileDataset(
        cast(BinaryIO, stream) if lazy else BytesIO(), dataset, preamble, meta, implicit, little
    )
    whole.set_original_encoding(implicit, little, dataset.original_character_set)
    return whole


def parse_meta(
    stream: IO[bytes], heavy: Callable[[], object] = lambda: None
) -> tuple[bytes | None, FileMetaDataset]:
    """With the preamble before it."""
    preamble = read_preamble(cast(BinaryIO, stream), force=True)
    meta = _read(stream, uid.ExplicitVRLittleEndian, lambda tag: tag >> 16 != 2, heavy)
    return preamble, FileMetaDataset(meta)


def _read(
    stream: IO[bytes],
    syntax: str,
    stop: Callable[[int], bool] | None,
    heavy: Callable[[], object],
    lazy: bool = False,
) -> Dataset:
    little = syntax != uid.ExplicitVRBigEndian
    (walk := Walk(stream, little_endian=little)).check(stop)
    if walk.elements + walk.items > LIGHT_ELEMENTS:
        heavy()
    # With or without pixels the header must be the same, so a second PatientID after them does not count.
    end = walk.pixels_end or sys.maxsize
    return read_dataset(
        cast(BinaryIO, stream),
        syntax == uid.ImplicitVRLittleEndian,
        little,
        stop_when=(lambda tag, *_: stop(int(tag))) if stop else lambda *_: stream.tell() > end,
        defer_size=limits.MAX_VALUE_BYTES if lazy else None,
    )


def _peek(stream: IO[bytes], size: int) -> bytes:
    start, found = stream.tell(), stream.read(size)
    stream.seek(start)
    return found


def _guess_syntax(start: bytes) -> uid.UID:
    if not (start[4:].isalpha() and start[4:].isupper()):
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRBigEndian if start[1] >= 4 else uid.ExplicitVRLittleEndian


def _inflated(stream: IO[bytes], heavy: Callable[[], object]) -> IO[bytes]:
    """Nothing large is kept until all of it is known to fit."""
    start, size, whole = stream.tell(), 0, BytesIO()
    for part in _inflating(stream):
        size += len(part)
        if size > limits.MAX_INFLATED_BYTES:
            raise LimitError(f"past the limit of {limits.MAX_INFLATED_BYTES >> 20} MiB once it is inflated")
        if size <= LIGHT_BYTES:
            whole.write(part)
    if size > LIGHT_BYTES:
        heavy()
        stream.seek(start)
        whole.seek(0)
        whole.writelines(_inflating(stream))
    whole.seek(0)
    return whole


def _inflating(stream: IO[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        packed = inflater.unconsumed_tail or stream.read(1 << 16)
        part = inflater.decompress(packed, 1 << 20)
        if not (packed or part):
            raise ValueError("the deflated data is cut short")
        yield part


def load(file: File, *, pixels: bool) -> Dataset:
    if pixels and isinstance(file, zipfile.Path):  # each seek backwards would unpack it again
        return parse(BytesIO(file.read_bytes()), pixels=True)
    with file.open("rb") as stream:
        return parse(stream, pixels=pixels)


def check_pixel_data(dataset: Dataset) -> None:
    """pydicom reads a truncated file without complaint, so measure what it found."""
    element = dataset.get_item("PixelData", keep_deferred=True)
    if isinstance(element, RawDataElement) and element.value is None and element.length:
        stream = cast(IO[bytes], dataset.buffer)
        stream.seek(0, os.SEEK_END)
        size = min(element.length, stream.tell() - element.value_tell)
    else:
        size = len(element.value or b"") if element else 0
    if not size:
        raise ValueError("the pixel data is missing or cut short")
    if not uid.UID(dataset.file_meta.TransferSyntaxUID).is_encapsulated:
        expected = get_expected_length(dataset)
        if size < expected:
            raise ValueError(f"the pixel data holds {size} of {expected} bytes")
