"""Rules for the values of settings. Each returns the value in a hashable form, or says what it must be."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

Check = Callable[[Any], Any]


class MustBeError(ValueError):
    """The end of the sentence "The setting must be …"."""


def setting[T](default: T, name: str, check: Check, *, per_image: bool = False, own: bool = False) -> T:
    """A dataclass field, with its `name` in parameter files.

    `per_image` ones may differ between image types, and pyradiomics lacks the `own` ones.
    """
    return field(default=default, metadata={"name": name, "check": check, "per_image": per_image, "own": own})


def check_fields(settings: Any) -> None:
    for each in fields(settings):
        value = getattr(settings, each.name)
        if each.metadata and value is not each.default:
            object.__setattr__(settings, each.name, checked(each.name, value, each.metadata["check"]))


def checked(name: str, value: object, check: Check) -> Any:
    try:
        return check(value)
    except MustBeError as rule:
        raise ValueError(f"{name} must be {rule}, not {value!r:.80}") from None


def known(name: object, names: Iterable[str], kind: str) -> str:
    """The proper spelling of a name given in any letter case."""
    spellings = {each.lower(): each for each in names}
    wanted = str(name).strip().lower()
    if wanted in spellings:
        return spellings[wanted]
    if close := get_close_matches(wanted, spellings, 1, 0.75):
        hint = f"did you mean {spellings[close[0]]}?"
    else:
        hint = f"it has {', '.join(spellings.values())}"
    raise ValueError(f"Hilum has no {kind} {name!r:.80}: {hint}")


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def is_length(value: Any) -> bool:
    return is_number(value) and 0 < value < math.inf


def number(rule: str = "a number", holds: Callable[[Any], bool] = math.isfinite) -> Check:
    def check(value: Any) -> float:
        if not (is_number(value) and holds(value)):
            raise MustBeError(rule)
        # Whole numbers stay so, because pyradiomics names a sigma of 1 and one of 1.0 differently.
        return int(value) if isinstance(value, Integral) else float(value)

    return check


positive = number("a positive number", is_length)


def whole(lowest: int, highest: int) -> Check:
    rule = f"a whole number from {lowest} to {highest}"
    check = number(rule, lambda value: lowest <= value <= highest and value % 1 == 0)
    return lambda value: int(check(value))


def flag(value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise MustBeError("true or false")
    return bool(value)


def one_of(*choices: str, codes: Mapping[int, str] | None = None) -> Check:
    def check(value: Any) -> str:
        word = (codes or {}).get(value) if type(value) is int else value
        for choice in choices:
            if isinstance(word, str) and word.strip().lower() == choice.lower():
                return choice
        raise MustBeError(f"one of {', '.join(choices)}")

    return check


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def several(check: Check, fewest: int, most: int) -> Check:
    def check_all(values: Any) -> tuple[Any, ...]:
        rule = f"a list of {fewest} to {most} values" if fewest < most else f"a list of {most} values"
        if not isinstance(values, list | tuple | np.ndarray) or not fewest <= len(values) <= most:
            raise MustBeError(rule)
        try:
            return tuple(map(check, values))
        except MustBeError as each:
            raise MustBeError(f"{rule}, each {each}") from None

    return check_all
