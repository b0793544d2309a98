"""A walk over a data set's element headers, which refuses what pydicom would pay dearly to parse.

It reads the encoding as leniently as pydicom does, and leaves damage for pydicom to find.
"""

import os
from collections.abc import Callable
from struct import Struct
from typing import IO

from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.fileutil import read_undefined_length_value
from pydicom.tag import SequenceDelimiterTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from hilum.imaging import limits
from hilum.imaging.errors import LimitError

UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
PIXELS = frozenset((0x7FE00008, 0x7FE00009, 0x7FE00010))
LONG = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
SEQUENCES = frozenset(tag for tag, (vr, *_) in DicomDictionary.items() if vr == "SQ")
# Each value of these becomes an object. Long lists, such as contours, are only in groups past the SEG's.
SHORT = frozenset(
    tag for tag, (vr, *_) in DicomDictionary.items() if tag < 0x630000 and not {vr[-2:].encode()} & LONG
)
SPLIT = (b"UC", b"SV", b"UV")


class Walk:
    def __init__(self, stream: IO[bytes], *, little_endian: bool = True) -> None:
        self._stream, self._little_endian = stream, little_endian
        order = "<" if little_endian else ">"
        self._explicit, self._implicit, self._length = (
            Struct(order + each).unpack for each in ("HH2sH", "HHL", "L")
        )
        self.elements = self.items = 0
        self.pixels_end: int | None = None

    def check(self, stop: Callable[[int], bool] | None) -> None:
        """Up to the first top-level tag that `stop` likes. The stream is left where it was."""
        start = self._stream.tell()
        self._data_set(False, 0, None, stop)
        self._stream.seek(start)

    def _data_set(
        self, implicit: bool, depth: int, end: int | None, stop: Callable[[int], bool] | None = None
    ) -> None:
        stream, first = self._stream, True
        while (end is None or stream.tell() < end) and len(header := stream.read(8)) == 8:
            group, element, vr, length = self._explicit(header)
            tag = group << 16 | element
            if tag == ITEM_END or (stop and stop(tag)):
                return
            if first and not (depth and implicit):
                implicit = not (vr.isalpha() and vr.isupper())
            first = False
            if implicit or not b"AA" <= vr <= b"ZZ":
                vr, length = b"", self._implicit(header)[2]
            elif vr in LONG:
                (length,) = self._length(stream.read(4).ljust(4, b"\0"))
            self.elements += 1
            if self.elements > limits.MAX_ELEMENTS:
                raise LimitError(f"past the limit of {limits.MAX_ELEMENTS} elements")

            if vr == b"SQ" or (vr in (b"", b"UN") and self._is_sequence(tag, length, has_vr=bool(vr))):
                self._sequence(implicit, depth + 1, length)
            elif length == UNDEFINED:
                self._fragments(tag, vr)
            elif length <= limits.MAX_VALUE_BYTES:
                stream.seek(length, os.SEEK_CUR)
            else:
                stream.seek(length - 1, os.SEEK_CUR)
                if stream.read(1):
                    _check_bulk(tag, vr)
                elif self.pixels_end is None:  # reading it would reserve all that it claims
                    raise ValueError(f"an element of {length} bytes is cut short")
            if tag in PIXELS and not depth:  # some writers leave litter after them
                self.pixels_end = self.pixels_end or stream.tell()

    def _is_sequence(self, tag: int, length: int, *, has_vr: bool) -> bool:
        """For an element of unknown VR."""
        if length != UNDEFINED or (tag in DicomDictionary and not has_vr):
            return tag in SEQUENCES
        start = self._stream.tell()
        group, element, _ = self._implicit(self._stream.read(8).ljust(8, b"\0"))
        self._stream.seek(start)
        return has_vr or group << 16 | element == ITEM

    def _sequence(self, implicit: bool, depth: int, length: int) -> None:
        if depth > limits.MAX_NESTING:
            raise LimitError(f"past the limit of {limits.MAX_NESTING} nested sequences")
        stream = self._stream
        start = stream.tell()
        end = None if length == UNDEFINED else start + length
        while (end is None or stream.tell() < end) and len(header := stream.read(8)) == 8:
            group, element, size = self._implicit(header)
            if group << 16 | element == SEQUENCE_END:
                break
            self._count_item()
            item_end = None if size == UNDEFINED else stream.tell() + size
            self._data_set(implicit, depth, min(filter(None, (end, item_end)), default=None))
        if max(stream.tell(), end or 0) - start > limits.MAX_SEQUENCE_BYTES:
            raise LimitError(f"past the limit of {limits.MAX_SEQUENCE_BYTES >> 20} MiB for one sequence")
        if end is not None:
            stream.seek(end)

    def _fragments(self, tag: int, vr: bytes) -> None:
        """Compressed pixels. If they are not in items, pydicom searches for their end, and so must this."""
        _check_bulk(tag, vr)
        stream = self._stream
        start = stream.tell()
        while len(header := stream.read(8)) == 8:
            group, element, size = self._implicit(header)
            if group << 16 | element == SEQUENCE_END:
                return
            if group << 16 | element != ITEM:
                break
            self._count_item()
            stream.seek(size, os.SEEK_CUR)
        stream.seek(start)
        try:
            read_undefined_length_value(stream, self._little_endian, SequenceDelimiterTag, defer_size=0)  # type: ignore[arg-type]
        except EOFError:
            raise ValueError("the pixel data is missing or cut short") from None

    def _count_item(self) -> None:
        self.items += 1
        if self.items > limits.MAX_ITEMS:
            raise LimitError(f"past the limit of {limits.MAX_ITEMS} sequence items")


def _check_bulk(tag: int, vr: bytes) -> None:
    if tag in SHORT or vr in SPLIT:
        size = limits.MAX_VALUE_BYTES >> 10
        raise LimitError(f"past the limit of {size} KiB in ({tag >> 16:04X},{tag & 0xFFFF:04X})")
