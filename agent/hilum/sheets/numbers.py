"""Numbers as people type them: decimal commas, grouped thousands, "<0.5", "12%", and yes or no."""

import math
import re
from collections.abc import Iterable

from hilum.sheets.reading import Cell

BLANKS = frozenset(("", "-", "–", "—", "--", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "missing"))
_NO, _YES = ("no", "n", "false", "negative", "neg", "-"), ("yes", "y", "true", "positive", "pos", "+")
_VOCABULARIES = (
    dict.fromkeys((*_NO, "0", "0.0"), 0.0) | dict.fromkeys((*_YES, "1", "1.0"), 1.0),
    dict.fromkeys(("f", "w", "female", "woman"), 0.0) | dict.fromkeys(("m", "male", "man"), 1.0),
)

_NUMBER = re.compile(r"(?:[<>]=?|[≤≥＜＞])?\s*([+\-−]?)([\d.,'’\s]*\d[.,]?)([eE][+-]?\d+)?\s*%?")  # noqa: RUF001
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPS = {".": ",'’ ", ",": ".'’ "}  # noqa: RUF001
_FORMS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{others}]\d{{3}})+)([{mark}]\d*)?")
    for mark, others in _GROUPS.items()
}


class AmbiguousError(ValueError):
    pass


def is_blank(cell: Cell) -> bool:
    return cell.casefold() in BLANKS if isinstance(cell, str) else math.isnan(cell)


def vocabulary(texts: Iterable[str]) -> dict[str, float]:
    """1 or 0 for each word in lower case, if all are yes or no, or all are a sex. Else it is empty.

    A word alone cannot tell: N may be no, normal or north.
    """
    words = {text.casefold() for text in texts} - {""}
    return next((each for each in _VOCABULARIES if words <= each.keys()), {})


def has_limit(text: str) -> bool:
    return text.startswith(tuple("<>≤≥＜＞"))  # noqa: RUF001


def decimal_marks(cells: Iterable[Cell]) -> set[str]:
    """The marks that some cell can only mean as its decimal mark."""
    found: set[str] = set()
    for cell in cells:
        if isinstance(cell, str) and (match := _NUMBER.fullmatch(cell)):
            fitting = _fitting(match[2])
            if len(fitting) == 1:
                found.update(fitting)
    return found


def number_of(cell: Cell, marks: set[str]) -> float | None:
    """NaN for a blank, and None for text. A value beyond a limit of detection counts as that limit.

    `marks` are the decimal marks in use around the cell, which decide what 1,234 means.
    """
    if not isinstance(cell, str):
        return cell
    if is_blank(cell):
        return math.nan
    if not (match := _NUMBER.fullmatch(cell)) or not (fitting := _fitting(match[2])):
        return None
    sign, digits, exponent = match.groups("")
    if _EITHER.fullmatch(digits):
        if len(marks) > 1 or (not marks and "," in digits):
            raise AmbiguousError(f"{cell!r} could have a decimal mark or a thousands separator")
        fitting = list(marks or ".")
    bare = re.sub(rf"[^\d{fitting[0]}]", "", digits).replace(",", ".")
    return float(f"{sign.replace('−', '-')}{bare}{exponent}")


def _fitting(digits: str) -> list[str]:
    spaced = re.sub(r"\s", " ", digits)
    return [mark for mark, form in _FORMS.items() if form.fullmatch(spaced)]
