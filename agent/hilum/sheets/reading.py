"""From a CSV or Excel file to the rows under its header."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

MAX_BYTES = 512 << 20
MAX_CELLS = 50_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT_FILES = (".csv", ".tsv", ".txt")
_TOP_ROWS = 50  # the header is among them
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type ASCII

type Cell = str | float
type Numbered = tuple[int, list[Cell]]


@dataclass(frozen=True)
class Sheet:
    """Each row has its line number, and as many cells as the header."""

    header: list[str]
    rows: list[Numbered]


def plain(name: object) -> str:
    """A name without what differs between two people who type it: case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", str(name).casefold())


def read_sheet(path: Path, names: Collection[str] = ()) -> Sheet:
    """Passes over titles, empty rows and repeats of the header. A row with one of `names` is the header."""
    wanted = set(map(plain, names))
    try:
        rows = (_workbook if path.suffix.lower() in WORKBOOKS else _text_file)(path, wanted)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8 or as xlsx") from None
    except (csv.Error, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path} cannot be read as a table: {error}") from None
    if not rows:
        raise ValueError(f"{path} is empty")
    (_, top), *body = rows[_header_place(rows[:_TOP_ROWS], wanted) :]
    body = [(line, row) for line, row in body if row != top]
    for line, row in body:
        if _filled(row[len(top) :]):
            raise ValueError(
                f"{path}, line {line} has more cells than the header: "
                "put quotes around one that holds the separator"
            )
    _check_size(path, len(top) * len(body))
    return Sheet(
        list(map(tidy, top)),
        [(line, row[: len(top)] + [""] * (len(top) - len(row))) for line, row in body],
    )


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(float(cell)).removesuffix(".0").replace("nan", "")


def tidy(cell: Cell) -> str:
    return " ".join(text_of(cell).translate(_FULL_WIDTH).split())


def _text_file(path: Path, wanted: set[str]) -> list[Numbered]:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a sheet: use Parquet")
    lines = io.StringIO(content.decode("utf-8-sig"), newline="")

    def split(separator: str) -> Iterator[Numbered]:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return _not_empty((reader.line_num, list(map(str.strip, row))) for row in reader)

    def merit(separator: str) -> tuple[bool, bool, int]:
        try:
            return _merit(list(islice(split(separator), _TOP_ROWS)), wanted)
        except csv.Error:  # with the wrong separator, a wide row is one long cell
            return False, False, 0

    separator = max("\t;|,", key=merit)
    _check_size(path, content.count(separator.encode()))
    return list(split(separator))


def _workbook(path: Path, wanted: set[str]) -> list[Numbered]:
    """The first of its sheets that has one of the wanted columns, or else the first with a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    def cell(value: object) -> Cell:
        return value if isinstance(value, float) else str(value).strip()

    path.stat()  # names a path that does not exist
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"{path} unpacks to more than {MAX_BYTES >> 20} MiB: use Parquet")
    try:
        with CalamineWorkbook.from_path(path) as book:
            tables = [
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                for name in book.sheet_names
            ]
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from None
    sheets = [list(_not_empty(enumerate((list(map(cell, row)) for row in rows), 1))) for rows in tables]
    best = max(sheets, key=lambda rows: _merit(rows[:_TOP_ROWS], wanted)[:2], default=[])
    headers = [rows[_header_place(rows[:_TOP_ROWS], wanted)][1] for rows in (best, *sheets) if rows]
    if headers and headers.count(headers[0]) > 2:
        raise ValueError(f"{path} has several tabs with the same columns: put their rows on one tab")
    return best


def _merit(top: Sequence[Numbered], wanted: set[str]) -> tuple[bool, bool, int]:
    """How much these rows look like a table: a wanted name, several columns, and rows of the same width."""
    if not top:
        return False, False, 0
    header = top[_header_place(top, wanted)][1]
    several = _filled(header) > 1
    return several and _has(header, wanted), several, sum(len(row) == len(header) for _, row in top)


def _header_place(top: Sequence[Numbered], wanted: set[str]) -> int:
    counts = [_filled(row) for _, row in top]
    most = max(counts)

    def merit(place: int) -> tuple[bool, bool]:
        named = 2 * counts[place] >= most and _has(top[place][1], wanted)
        # R and pandas leave the first name empty.
        return named, counts[place] + (top[place][1][0] == "") >= most

    return max(range(len(top)), key=merit)


def _has(row: list[Cell], wanted: set[str]) -> bool:
    return not wanted.isdisjoint(map(plain, row))


def _filled(row: list[Cell]) -> int:
    return len(row) - row.count("")


def _not_empty(rows: Iterable[Numbered]) -> Iterator[Numbered]:
    return (each for each in rows if _filled(each[1]))


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"{path} is past the limit of {MAX_CELLS:,} cells for a sheet: use Parquet")
