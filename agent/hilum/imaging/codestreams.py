"""The size that a compressed frame claims. A codec reserves that much, whatever the DICOM header says."""

import re
import struct

JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # those that have a length
START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}  # F7 is JPEG-LS's
J2K_START = re.compile(rb"\xff\x4f\xff\x51")
MAX_TILES = 4096


def check_claim(encoded: bytes, rows: int, columns: int) -> None:
    claims = _jpeg(encoded) if encoded.startswith(b"\xff\xd8") else _jpeg_2000(encoded)
    if not claims:
        raise ValueError("a compressed frame has no header")
    for claim in claims:
        if claim != (rows, columns, 1):
            raise ValueError(f"a compressed frame of {' × '.join(map(str, claim))} contradicts the header")


def _jpeg(encoded: bytes) -> list[tuple[int, ...]]:
    position = 2
    while marker := JPEG_MARKER.search(encoded, position):
        if marker[0][1] in START_OF_FRAME:
            return [struct.unpack_from(">HHB", encoded, marker.end() + 3)]
        position = marker.end() + int.from_bytes(encoded[marker.end() : marker.end() + 2])
    return []


def _jpeg_2000(encoded: bytes) -> list[tuple[int, ...]]:
    """Some writers wrap the stream in JP2 boxes. Any start that is found there may be the real one."""
    claims: list[tuple[int, ...]] = []
    for start in J2K_START.finditer(encoded, 0, len(encoded) - 38):
        length, _, right, bottom, left, top, tile_width, tile_height, tile_left, tile_top, samples = (
            struct.unpack_from(">HH8LH", encoded, start.end())
        )
        if length == 38 + 3 * samples:
            if (right - tile_left) * (bottom - tile_top) > MAX_TILES * tile_width * tile_height:
                raise ValueError(f"a compressed frame has more than {MAX_TILES} tiles")
            claims.append((bottom - top, right - left, samples))
        if not start.start():
            break
    return claims
