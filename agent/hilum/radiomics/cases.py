"""The batch file: a CSV table with a row for each image and mask."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hilum.sheets.reading import plain, read_sheet, text_of

_COLUMNS = {plain(name): name for name in ("Image", "Mask", "Label_channel")}


@dataclass(frozen=True)
class Case:
    """`cells` holds the whole row, which the output repeats."""

    image: Path
    mask: Path
    label: int | None = None
    channel: int | None = None
    cells: dict[str, str] = field(default_factory=dict)


def read_cases(path: Path) -> list[Case]:
    """Relative paths start from the file's folder."""
    sheet = read_sheet(path, ("Image", "Mask"))
    header = [_COLUMNS.get(plain(name), name) for name in sheet.header]
    if not {"Image", "Mask"} <= set(header):
        raise ValueError(f"{path} has no header with the columns Image and Mask")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path} has more than one column {twice[0]!r}")
    if unclear := [name for name in header if name.lower() == "label" and name != "Label"]:
        raise ValueError(
            f"the column {unclear[0]!r} of {path} could be the mask's label or an outcome: "
            "name it Label for the first, or something else for the second"
        )
    if any(name.startswith("diagnostics_") for name in header):
        raise ValueError(f"{path} holds results already, which would mix with the new ones: remove them")
    cases = [_case(header, list(map(text_of, row)), path, line) for line, row in sheet.rows]
    if not cases:
        raise ValueError(f"{path} lists no images under its header")
    return cases


def _case(header: list[str], row: list[str], path: Path, line: int) -> Case:
    where = f"{path}, line {line}"
    pairs = enumerate(zip(header, row, strict=True), 1)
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
