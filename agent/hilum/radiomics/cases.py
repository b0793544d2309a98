"""The batch file: a CSV table with a row for each image and mask."""

import csv
import io
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

MAX_FILE_BYTES = 64 << 20

_COLUMNS = {name.lower(): name for name in ("Image", "Mask", "Label_channel")}


@dataclass(frozen=True)
class Case:
    """`cells` holds the whole row, which the output repeats."""

    image: Path
    mask: Path
    label: int | None = None
    channel: int | None = None
    cells: dict[str, str] = field(default_factory=dict)


def read_cases(path: Path) -> list[Case]:
    """Relative paths start from the file's folder. Rows above the header, and empty ones, are passed over."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MiB for a batch file")
    try:
        (_, header), *rows = _table(path.read_text("utf-8-sig"), path)
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not UTF-8 text: save it as CSV UTF-8, or give a mask with an image"
        ) from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV table: {error}") from None
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path} has more than one column {twice[0]!r}")
    if unclear := [name for name in header if name.lower() == "label" and name != "Label"]:
        raise ValueError(
            f"the column {unclear[0]!r} of {path} could be the mask's label or an outcome: "
            "name it Label for the first, or something else for the second"
        )
    if any(name.startswith("diagnostics_") for name in header):
        raise ValueError(f"{path} holds results already, which would mix with the new ones: remove them")
    cases = [_case(header, row, path, line) for line, row in rows if any(row) and _header(row) != header]
    if not cases:
        raise ValueError(f"{path} lists no images under its header")
    return cases


def _table(text: str, path: Path) -> list[tuple[int, list[str]]]:
    """Numbered rows from the header on. The separator is whichever gives columns Image and Mask."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        for line, row in rows:
            if {"Image", "Mask"} <= set(_header(row)):
                return [(line, _header(row)), *rows]
    raise ValueError(f"{path} has no header with the columns Image and Mask")


def _header(row: list[str]) -> list[str]:
    return [_COLUMNS.get("_".join(cell.lower().replace("-", " ").split()), cell) for cell in row]


def _case(header: list[str], row: list[str], path: Path, line: int) -> Case:
    where = f"{path}, line {line}"
    if any(row[len(header) :]):
        raise ValueError(
            f"{where} has more cells than the header: put quotes around one that holds the separator"
        )
    pairs = enumerate(zip_longest(header, row[: len(header)], fillvalue=""), 1)
    cells = {name or f"Column {place}": cell for place, (name, cell) in pairs if name or cell}
    for name in ("Image", "Mask"):
        if not cells[name]:
            raise ValueError(f"{where} has no {name}")

    def number(name: str) -> int | None:
        if not (cell := cells.get(name)):
            return None
        with suppress(ValueError):  # 1,000 could be one or a thousand
            if (value := float(cell.replace(",", "."))).is_integer() and not cell.endswith((",000", ".000")):
                return int(value)
        raise ValueError(f"{where}: {name} must be a whole number, not {cell!r:.80}")

    return Case(
        path.parent / cells["Image"],
        path.parent / cells["Mask"],
        number("Label"),
        number("Label_channel"),
        cells,
    )
