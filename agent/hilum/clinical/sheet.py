"""Observations from a sheet: a row for each value, or a column for each quantity."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hilum.clinical.observations import Observation
from hilum.clinical.quantities import find_quantity, split_unit
from hilum.sheets.numbers import decimal_marks, number_of
from hilum.sheets.table import Column, Table, read_table
from hilum.sheets.times import day_comes_first, time_of

_PATIENT = ("patient_id", "mrn", "id")
_ISSUER = ("issuer", "issuer_of_patient_id")
_WHEN = ("taken_at", "datetime", "date_time", "timestamp", "date", "time")
_WHAT = ("loinc", "code", "loinc_code", "test", "quantity", "name")


class Read(NamedTuple):
    observations: list[Observation]
    unknown: list[str]  # columns or tests that Hilum has no use for


def read_observations(path: Path) -> Read:
    """All or nothing: raises ValueError, which names the line and the column at fault."""
    table = read_table(path, _PATIENT)
    patients, when, issuers = table.first(_PATIENT), table.first(_WHEN), table.first(_ISSUER)
    if not patients or not when:
        raise ValueError(f"{path} needs the columns patient_id and date. Names are never used for matching.")
    clock = table.get("time") if when is table.get("date") else None
    day_first = day_comes_first(when.texts)
    found: dict[tuple[object, ...], Observation] = {}
    unknown: dict[str, None] = {}
    for column, row, name, unit in _cells(table, {patients, when, issuers, clock}):
        if not (quantity := find_quantity(name)):
            unknown[name] = None
            continue
        with _naming(column, row):
            cell = column.cells[row]
            if (value := number_of(cell, decimal_marks([cell]) or set(column.marks))) is None:
                raise ValueError(f"{cell!r:.60} is not a number")
            if math.isnan(value):
                continue
            if quantity.name == "male" and not is_clear_sex(name, [column.texts[row]]):
                raise ValueError("a number does not say which sex is meant: write M or F")
            value = quantity.convert(value, unit)
            if not patients.texts[row]:
                raise ValueError("the row has no patient id")
        with _naming(when, row):
            day = when.texts[row].removesuffix(" 00:00:00") if clock else when.texts[row]
            moment = time_of(f"{day} {clock.texts[row] if clock else ''}".strip(), day_first)
        each = Observation(
            patients.texts[row], issuers.texts[row] if issuers else "", quantity.name, moment, value
        )
        if found.setdefault(each[:4], each) != each:
            raise ValueError(f"{column.where(row)}: an earlier row has another {each.name} for the same time")
    if not found:
        raise ValueError(
            f"{path} has no value that Hilum knows, among {', '.join(list(unknown)[:12]) or 'none'}."
        )
    return Read(list(found.values()), list(unknown))


def is_clear_sex(name: str, texts: list[str]) -> bool:
    """Whether 1 is known to mean male."""
    return name.casefold() == "male" or all(text.isalpha() for text in texts if text)


def _cells(table: Table, others: set[Column | None]) -> Iterator[tuple[Column, int, str, str]]:
    """Each cell that may hold a value: its column and row, its quantity's name, and its unit."""
    values, names, units = (
        table.first(("value", "result")),
        table.first(_WHAT),
        table.first(("unit", "units")),
    )
    for row in range(len(table)):
        if values and names:
            if names.texts[row]:
                yield values, row, names.texts[row], units.texts[row] if units else ""
        else:
            yield from ((each, row, *split_unit(each.name)) for each in table.columns if each not in others)


@contextmanager
def _naming(column: Column, row: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{column.where(row)}: {error}") from None
