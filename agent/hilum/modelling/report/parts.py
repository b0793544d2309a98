"""What a report is made of. A part's `name` is that of its file."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from hilum.modelling.metrics import Estimate

type Row = dict[str, object]


class P(float):
    """A p or q value."""


class Table(NamedTuple):
    name: str
    caption: str
    rows: list[Row]
    on_page: int = 40


class Chart(NamedTuple):
    name: str
    caption: str
    svg: bytes
    wide: bool = False


@dataclass
class Section:
    title: str
    text: str
    parts: list[Table | Chart] = field(default_factory=list)


def shown(value: object) -> str:
    """As the page gives it."""
    if isinstance(value, Estimate):
        interval = "" if math.isnan(value.low) else f" ({value.low:.2f} to {value.high:.2f})"
        return "–" if math.isnan(value.value) else f"{value.value:.2f}{interval}"
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return "–"
    return "<0.001" if isinstance(value, P) and value < 0.001 else f"{value:.3f}"


def spread_out(row: Row) -> Row:
    """As a CSV file gives it: a column for each end of an interval, and every digit."""
    cells: Row = {}
    for name, value in row.items():
        parts = value if isinstance(value, Estimate) else (value,)
        for ending, part in zip(("", " low", " high"), parts, strict=False):
            cells[name + ending] = None if isinstance(part, float) and math.isnan(part) else part
    return cells
