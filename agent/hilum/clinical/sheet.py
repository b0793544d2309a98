"""Observations from a sheet: a row for each value, or a column for each quantity."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hilum.clinical.observations import Observation
from hilum.clinical.quantities import Quantity, find_quantity, split_unit
from hilum.sheets.numbers import decimal_marks, number_of, vocabulary
from hilum.sheets.reading import plain
from hilum.sheets.table import Column, Table, read_table
from hilum.sheets.times import day_comes_first, time_of

_PATIENT = ("patient_id", "mrn", "pid", "patient_number")  # a plain "id" is often the row's
_ISSUER = ("issuer", "issuer_of_patient_id")
_WHEN = ("taken_at", "datetime", "timestamp", "date", "collection_date", "time")
_WHAT = ("loinc", "loinc_code", "code", "test", "quantity")
_WITHDRAWN = ("enteredinerror", "cancelled", "canceled", "deleted")


class Read(NamedTuple):
    observations: list[Observation]
    passed_over: list[str]  # columns, tests and cells that Hilum has no use for


def read_observations(path: Path) -> Read:
    """Raises ValueError, which names the line and the column, for anything that could be misread."""
    table = read_table(path, _PATIENT)
    patients, when, issuers = table.first(_PATIENT), table.first(_WHEN), table.first(_ISSUER)
    if not patients or not when:
        raise ValueError(f"{path} needs the columns patient_id and date. Names are never used for matching.")
    clock = table.first((when.name.casefold().replace("date", "time"), "time", "collection_time"))
    clock = clock if plain(when.name).endswith("date") else None
    day_first = day_comes_first(when.texts)
    found: dict[tuple[object, ...], tuple[Observation, Quantity]] = {}
    passed_over: dict[str, None] = {}
    for column, row, name, unit in _cells(table, {patients, when, issuers, clock}):
        if not (quantity := find_quantity(name)):
            passed_over[name] = None
            continue
        with _naming(column, row):
            if not column.texts[row]:
                continue
            value = _sex(name, column.texts[row]) if quantity.name == "male" else _number(column, row)
            # In a laboratory's list, lymphocytes in percent are another test.
            if value is None or (unit == "%" and quantity.unit == "10^9/L"):
                passed_over[f"{name} in line {column.lines[row]}"] = None
                continue
            value = quantity.convert(value, unit)
            if not patients.texts[row]:
                raise ValueError("the row has no patient id")
        with _naming(when, row):
            day = when.texts[row].removesuffix(" 00:00:00") if clock else when.texts[row]
            moment = time_of(f"{day} {clock.texts[row] if clock else ''}".strip(), day_first)
        each = Observation(
            patients.texts[row], issuers.texts[row] if issuers else "", quantity.name, moment, value
        )
        earlier, measured_as = found.setdefault(each[:4], (each, quantity))
        if earlier != each and measured_as is quantity:
            raise ValueError(
                f"{column.where(row)}: there is another {each.name} for the same patient and time"
            )
    if not found:
        raise ValueError(
            f"{path} has no value that Hilum knows, among {', '.join(list(passed_over)[:12]) or 'none'}."
        )
    return Read([each for each, _ in found.values()], list(passed_over))


def is_clear_sex(name: str, texts: list[str]) -> bool:
    """Whether 1 is known to mean male."""
    return name.casefold() == "male" or "male" in vocabulary(texts)


def _sex(name: str, text: str) -> float | None:
    if text.isdecimal() and not is_clear_sex(name, [text]):
        raise ValueError("a number does not say which sex is meant: write M or F")
    return vocabulary([text]).get(text.casefold()) if is_clear_sex(name, [text]) else None


def _number(column: Column, row: int) -> float | None:
    value = number_of(column.cells[row], decimal_marks([column.cells[row]]) or set(column.marks))
    return None if value is None or math.isnan(value) else value


def _cells(table: Table, others: set[Column | None]) -> Iterator[tuple[Column, int, str, str]]:
    """Each cell that may hold a value: its column and row, its quantity's name, and its unit."""
    values, units, status = (
        table.first(("value", "result")),
        table.first(("unit", "units")),
        table.get("status"),
    )
    naming = list(filter(None, map(table.get, _WHAT)))
    for row in range(len(table)):
        if status and plain(status.texts[row]) in _WITHDRAWN:
            continue
        if not (values and naming):
            yield from ((each, row, *split_unit(each.name)) for each in table.columns if each not in others)
        elif name := next(filter(None, (each.texts[row] for each in naming)), None):
            yield values, row, name, units.texts[row] if units else ""


@contextmanager
def _naming(column: Column, row: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{column.where(row)}: {error}") from None
