"""The feature table, as Parquet or CSV."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.node.durable import scratch_name
from hilum.sheets.reading import text_of
from hilum.sheets.table import Column
from hilum.sheets.writing import write_rows

FORMATS = (".parquet", ".csv")


def carried(column: Column) -> NDArray[Any]:
    """A column of the label sheet. Numbers lose their local spelling; ids and words stay as they are."""
    texts = column.texts
    if not any(re.fullmatch(r"0\d+|\d{15,}|\D+", text) for text in texts):
        with suppress(ValueError):  # training names the cell, if it needs the column
            if column.numbers is not None:
                return column.numbers
    return np.array(texts, object)


def write_table(columns: Mapping[str, NDArray[Any]], path: Path) -> None:
    scratch = scratch_name(path)
    try:
        if path.suffix.lower() == ".csv":
            with scratch.open("w", encoding="utf-8", newline="") as file:
                write_rows(
                    list(columns), (map(text_of, row) for row in zip(*columns.values(), strict=True)), file
                )
        else:
            import pyarrow
            from pyarrow import parquet

            parquet.write_table(pyarrow.table(dict(columns)), scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
