"""Sizes well above any real scan. Past them, input is refused before memory is spent on it."""

from hilum.imaging.errors import DeclinedError

MAX_FILE_BYTES = 4 << 30
MAX_INFLATED_BYTES = 1 << 30
MAX_NESTING = 32
MAX_ELEMENTS = 2_000_000
MAX_ITEMS = 500_000
MAX_SEQUENCE_BYTES = 256 << 20
MAX_VALUE_BYTES = 64 << 10
MAX_TEXT_LENGTH = 1024
MAX_SERIES_FRAMES = 50_000  # of all passes together
MAX_GEOMETRIES = 256
MAX_MATRIX = 2048
MAX_SLICES = 10_000
MAX_VOXELS = 2**31
MAX_FIELD_MM = 1000.0
MAX_LENGTH_MM = 3000.0
MAX_STEP_MM = 10.0
MIN_LENGTH_MM = 60.0
MIN_PIXEL_MM = 0.005


def check_size(slices: int, rows: int, columns: int) -> None:
    if max(rows, columns) > MAX_MATRIX:
        raise DeclinedError(f"The matrix of {rows} × {columns} is past the limit of {MAX_MATRIX}.")
    if slices > MAX_SLICES:
        raise DeclinedError(f"{slices} slices are past the limit of {MAX_SLICES}.")
    if slices * rows * columns > MAX_VOXELS:
        raise DeclinedError(
            f"{slices} slices of {rows} × {columns} are past the limit of {MAX_VOXELS} voxels."
        )


def check_extent(length_mm: float, field_mm: float, step_mm: float) -> None:
    if field_mm > MAX_FIELD_MM or length_mm > MAX_LENGTH_MM:
        raise DeclinedError(
            f"The stated size, {field_mm:.0f} mm across and {length_mm:.0f} mm long, is not a CT scanner's."
        )
    if step_mm > MAX_STEP_MM:
        raise DeclinedError(f"The slices are {step_mm:.3g} mm apart; the limit is {MAX_STEP_MM:g} mm.")
