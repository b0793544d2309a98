"""Results as text, in the three formats of the `pyradiomics` command."""

import json
import math
from collections.abc import Callable
from typing import Any, TextIO

from hilum.sheets.writing import write_csv

Row = dict[str, Any]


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
