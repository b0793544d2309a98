"""`--where`: conditions on rows. They are parsed, never evaluated as code."""

import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hilum.modelling.labels import keyer, keys_of, listed
from hilum.sheets.numbers import number_of
from hilum.sheets.table import Column

_FORMS = r"(.+?)\s*(==|!=|<>|<=|>=|=|<|>)\s*(.+)", r"(?i)(.+?)\s+(not\s+in|in)\b\s*(.+)"
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_QUOTES = "'\"` "


class Condition(NamedTuple):
    column: str
    relation: str
    values: str

    def holds(self, column: Column) -> np.typing.NDArray[np.bool_]:
        """Never for an empty cell."""
        if self.relation in _ORDER:
            limit = number_of(self.values.strip(_QUOTES), set())
            if limit is None or column.numbers is None:
                raise ValueError(f"--where {' '.join(self)}: {self.relation} compares only numbers.")
            return np.asarray(_ORDER[self.relation](column.numbers, limit))
        keys, key_of = np.array(keys_of(column.texts)), keyer(column.texts)
        wanted = [self.values.strip(_QUOTES)]
        if key_of(wanted[0]) not in keys:
            wanted = [each.strip(_QUOTES) for each in self.values.strip("[]() ").split(",") if each.strip()]
        for value in wanted:
            if key_of(value) not in keys:
                raise ValueError(
                    f"--where: no row has {value!r} in {column.name}. It has {listed(column.texts)}."
                )
        among = np.isin(keys, list(map(key_of, wanted)))
        return among if self.relation in ("=", "==", "in") else ~among & (keys != "")


def parse_conditions(texts: Iterable[str]) -> list[Condition]:
    conditions = []
    for part in (
        part for text in texts for part in re.split(r"(?i)\s+(?:and|&)\s+(?=.*(?:[=<>]|\sin\b))", text)
    ):
        match = next(filter(None, (re.fullmatch(form, part.strip()) for form in _FORMS)), None)
        if not match or re.search(r"[=<>]", match[3]):
            raise ValueError(f"--where takes COLUMN=A,B or COLUMN!=A or COLUMN>=NUMBER, not {part!r}.")
        conditions.append(Condition(match[1].strip(_QUOTES), " ".join(match[2].lower().split()), match[3]))
    return conditions


def as_list(values: Iterable[object] | str | int) -> list[str]:
    """From Python, one value may stand for a list of one."""
    return list(map(str, [values] if isinstance(values, str | int) else values))
