"""Rows as CSV that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO


def write_csv(rows: Sequence[Mapping[str, object]], out: TextIO) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_rows(columns, (map(row.get, columns) for row in rows), out)


def write_rows(header: Iterable[str], rows: Iterable[Iterable[object]], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)


def _as_text(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula. A signed number is none."""
    cell = "" if value is None else str(value)
    risky = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(
        r"[+-][\d.,]+([eE][+-]?\d+)?", cell
    )
    return f"'{cell}" if risky else cell
