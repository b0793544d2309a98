"""Results as text, in the three formats of the `pyradiomics` command."""

import csv
import json
import math
import re
from collections.abc import Callable
from typing import Any, TextIO

Row = dict[str, Any]


def write_csv(rows: list[Row], out: TextIO) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(name, "")) for name in columns] for row in rows)


def write_json(rows: list[Row], out: TextIO) -> None:
    """JSON has no NaN, so an undefined feature is null."""
    plain = [{name: None if is_nan(value) else value for name, value in row.items()} for row in rows]
    json.dump(plain, out, indent=2, default=str)
    out.write("\n")


def write_txt(rows: list[Row], out: TextIO) -> None:
    for number, row in enumerate(rows, 1):
        for name, value in row.items():
            line = f"Case-{number}_{name}: {value}"
            out.write("".join(letter if letter.isprintable() else " " for letter in line) + "\n")


WRITERS: dict[str, Callable[[list[Row], TextIO], None]] = {
    "csv": write_csv,
    "json": write_json,
    "txt": write_txt,
}


def is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _as_text(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula. A signed number is none."""
    cell = str(value)
    risky = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(
        r"[+-][\d.,]+([eE][+-]?\d+)?", cell
    )
    return f"'{cell}" if risky else cell
