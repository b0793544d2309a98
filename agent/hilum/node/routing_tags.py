"""Conditions on DICOM tags. A condition is data: nothing in it is evaluated."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pydicom import Dataset

BOUNDS = {"min", "max"}


class Range(NamedTuple):
    low: float
    high: float


class Condition(NamedTuple):
    """It holds if any value of the tag fits any of what is wanted."""

    name: str
    path: tuple[int, ...]
    wanted: tuple[str | Range, ...]

    def holds(self, header: Dataset) -> bool:
        return any(_fits(value, wanted) for value in self.values(header) for wanted in self.wanted)

    def values(self, header: Dataset) -> list[str]:
        """A tag that is absent or unreadable counts as empty."""
        with suppress(Exception):  # pydicom converts a value only now, and the sender chose it
            return list(_values(header, self.path)) or [""]
        return [""]


def conditions(table: object, above: str = "") -> tuple[Condition, ...]:
    """TOML makes tables of `Sequence.Keyword`, unless it is quoted."""
    if not isinstance(table, Mapping):
        raise ValueError('write a table, such as { StudyDescription = "*chest*" }')
    found: list[Condition] = []
    for key, value in table.items():
        name = f"{above}{key}"
        if isinstance(value, Mapping) and not value.keys() <= BOUNDS:
            found += conditions(value, f"{name}.")
        elif value == []:
            raise ValueError(f"{name} has an empty list, which nothing fits")
        else:
            wanted = (_wanted(name, each) for each in (value if isinstance(value, list) else [value]))
            found.append(Condition(name, _path(name), tuple(wanted)))
    return tuple(found)


def like(text: str, pattern: str) -> bool:
    """With the wildcards of a DICOM query, in any case."""
    return fnmatchcase(text.strip().casefold(), pattern.strip().casefold().replace("[", "[[]"))


def hint(name: str, known: list[str]) -> str:
    spelt = {each.casefold(): each for each in known}
    return "".join(
        f". Write {spelt[each]} if that is meant" for each in get_close_matches(name.casefold(), spelt, 1)
    )


def _wanted(name: str, value: Any) -> str | Range:
    if isinstance(value, str):
        return value
    bounds = value if isinstance(value, Mapping) else dict.fromkeys(BOUNDS, value)
    if bounds and bounds.keys() <= BOUNDS and all(type(each) in (int, float) for each in bounds.values()):
        found = Range(bounds.get("min", -math.inf), bounds.get("max", math.inf))
        if found.low <= found.high:
            return found
    raise ValueError(f"{name} needs a text, a number, {{ min = 1, max = 2 }} or a list of these")


def _path(name: str) -> tuple[int, ...]:
    from pydicom.datadict import dictionary_has_tag, dictionary_VR, keyword_dict  # slow to import

    steps, path = name.split("."), []
    for place, step in enumerate(steps, 1):
        number = re.fullmatch(r"\(?([0-9A-Fa-f]{4}),([0-9A-Fa-f]{4})\)?", step)
        if not (tag := int(number[1] + number[2], 16) if number else step and keyword_dict.get(step)):
            raise ValueError(f"there is no DICOM tag {step}{hint(step, list(keyword_dict))}")
        if dictionary_has_tag(tag) and (dictionary_VR(tag) == "SQ") == (place == len(steps)):
            last = place == len(steps)
            raise ValueError(f"{step} is a sequence: name a tag in it" if last else f"{step} is no sequence")
        if not 0x0002 < tag >> 16 < 0x7FE0:
            raise ValueError(f"{step} is not part of an image's header")
        path.append(tag)
    return tuple(path)


def _values(dataset: Dataset, path: tuple[int, ...]) -> Iterator[str]:
    if path[0] not in dataset or (element := dataset[path[0]]).is_empty:
        return
    if path[1:]:
        for item in element.value:
            yield from _values(item, path[1:])
    elif isinstance(element.value, bytes):  # a private tag that came without its type
        yield from element.value.decode("latin-1").strip("\0 ").split("\\")
    else:
        yield from map(str, element.value if element.VM > 1 else [element.value])


def _fits(value: str, wanted: str | Range) -> bool:
    if isinstance(wanted, str):
        return like(value, wanted)
    with suppress(ValueError):
        return wanted.low <= float(value) <= wanted.high
    return False
