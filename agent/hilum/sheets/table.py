"""A table by columns, each of which can be read as text or as numbers."""

import difflib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hilum.sheets.ids import ID_NAMES
from hilum.sheets.numbers import AmbiguousError, decimal_marks, has_limit, is_blank, number_of, vocabulary
from hilum.sheets.reading import plain, read_sheet, tidy

MAX_CATEGORIES = 6


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` are floats, or objects that are text or floats. `marks` are its file's decimal marks."""

    name: str
    cells: NDArray[Any]
    source: str
    lines: NDArray[np.int64]
    marks: frozenset[str] = frozenset()

    def take(self, rows: ArrayLike) -> Column:
        index = np.asarray(rows)
        return replace(self, cells=self.cells[index], lines=self.lines[index])

    def where(self, row: int | np.integer) -> str:
        return f"{self.source}, line {self.lines[row]}, column {self.name!r}"

    @cached_property
    def texts(self) -> list[str]:
        """Empty for a blank."""
        texts = list(map(tidy, self.cells))
        graded = "+" in texts  # then a dash is no blank
        return ["" if is_blank(text) and not (graded and text == "-") else text for text in texts]

    @cached_property
    def numbers(self) -> NDArray[np.float64] | None:
        """NaN for a blank. None if the column is mostly text; a few words among numbers are an error."""
        values = None
        if "," not in self.marks:
            with suppress(ValueError):
                values = self.cells.astype(np.float64)
        if values is None and (values := self._typed()) is None:
            return None
        return np.where(np.isfinite(values), values, np.nan)

    def _typed(self) -> NDArray[np.float64] | None:
        if meanings := vocabulary(self.texts):
            return np.array([meanings.get(text.casefold(), np.nan) for text in self.texts])
        distinct = dict.fromkeys(self.cells)
        marks = decimal_marks(distinct) or set(self.marks)
        faults = {}
        for cell in distinct:
            try:
                distinct[cell] = number_of(cell, marks)
            except AmbiguousError as error:
                faults[cell] = f"{error}: write it with more or fewer decimals, or save the sheet as xlsx"
        words = {cell for cell, value in distinct.items() if value is None and cell not in faults}
        if 2 * sum(cell in words for cell in self.cells) > sum(map(bool, self.texts)):
            return None
        limits = [value for cell, value in distinct.items() if has_limit(str(cell))]
        if len(set(limits)) < len(limits) and len(distinct) <= MAX_CATEGORIES:  # as <65 and >=65 are
            return None
        for row, cell in enumerate(self.cells):
            if distinct[cell] is None:
                fault = faults.get(cell, f"{cell!r:.60} is not a number: correct it or leave it empty")
                raise ValueError(f"{self.where(row)}: {fault}")
        return np.array([distinct[cell] for cell in self.cells], np.float64)


class Table:
    """Names are found whatever their case, spaces, hyphens and underscores."""

    def __init__(self, source: str, columns: Iterable[Column]) -> None:
        self.source = source
        self.columns = list(columns)
        self._by_name = {plain(column.name): column for column in self.columns}
        self._by_name |= {column.name: column for column in self.columns}
        if twice := [name for name, n in Counter(each.name for each in self.columns).items() if n > 1]:
            raise ValueError(f"{source} has more than one column {twice[0]!r}")
        if not self.columns:
            raise ValueError(f"{source} has no rows under its header")

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def get(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(plain(name))

    def first(self, names: Iterable[str]) -> Column | None:
        return next(filter(None, map(self.get, names)), None)

    def __getitem__(self, name: str) -> Column:
        if column := self.get(name):
            return column
        names = [column.name for column in self.columns]
        near = difflib.get_close_matches(name, names, 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"Its first columns are {', '.join(names[:12])}."
        raise ValueError(f"There is no column {name!r} in {self.source}. {hint}")

    def take(self, rows: ArrayLike) -> Table:
        index = np.asarray(rows)
        return Table(self.source, (column.take(index) for column in self.columns))

    def id_column(self, name: str | None) -> Column | None:
        return self[name] if name else self.first(ID_NAMES)


def check_unique(ids: Column) -> None:
    seen: dict[str, int] = {}
    for row, text in enumerate(ids.texts):
        if (first := seen.setdefault(text.casefold(), row)) != row:
            raise ValueError(
                f"{ids.where(row)}: the id {text!r} is a duplicate of line {ids.lines[first]}. "
                "Give each scan "
                "one row and its own id; a column patient_id then keeps a patient's scans together."
            )


def read_table(source: Any, names: Collection[str] = ()) -> Table:
    """From a CSV, Excel or Parquet file, a data frame or a dictionary of columns.

    `names` help to find the header under a title.
    """
    if not isinstance(source, str | os.PathLike):
        return _of_arrays("the table", source.items())
    path = Path(source)
    if path.suffix.lower() == ".parquet":
        from pyarrow import ArrowException, parquet

        try:
            with path.open("rb") as file:
                table = parquet.read_table(file)
        except ArrowException as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None
        return _of_arrays(str(path), zip(table.column_names, table.columns, strict=True))

    sheet = read_sheet(path, [*names, *ID_NAMES])
    lines = np.array([line for line, _ in sheet.rows], np.int64)
    cells = np.array([row for _, row in sheet.rows], object).reshape(len(lines), len(sheet.header))
    marks = _file_marks(cells.ravel().tolist())
    columns = (
        Column(name or f"Unnamed {place}", column, str(path), lines, marks)
        for place, (name, column) in enumerate(zip(sheet.header, cells.T, strict=True), 1)
        if len(lines) and (name or any(column))
    )
    return Table(str(path), columns)


def _file_marks(cells: Sequence[Any]) -> frozenset[str]:
    def used(mark: str) -> bool:
        return any(mark in decimal_marks([cell]) for cell in cells if isinstance(cell, str) and mark in cell)

    return frozenset(filter(used, ".,"))


def _of_arrays(source: str, arrays: Iterable[tuple[object, Any]]) -> Table:
    def column(name: object, values: Any) -> Column:
        cells = np.asarray(values)
        if cells.dtype.kind in "fb":
            cells = cells.astype(np.float64)
        else:  # integers too, since a long id does not fit a float
            texts = ("" if str(cell) in ("None", "<NA>", "NaT") else str(cell).strip() for cell in cells)
            cells = np.array(list(texts), object)
        return Column(str(name), cells, source, np.arange(1, len(cells) + 1))

    return Table(source, (column(name, values) for name, values in arrays))
