"""Dates and times as people type them."""

import re
from collections.abc import Iterable
from datetime import datetime

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])\s?(\d{1,2})\2\s?\d{2,4}\b")
_NOON, _OTHER_NOON = datetime(1904, 1, 1, 12), datetime(1908, 3, 3, 12)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """None unless some of these dates can be read in only one way, and all of those agree."""
    matches = [match for text in texts if (match := _DAY_AND_MONTH.match(text))]
    found = {int(each[1]) > 12 for each in matches if max(int(each[1]), int(each[3])) > 12}
    return found.pop() if len(found) == 1 else None


def time_of(text: str, day_first: bool | None = None) -> float:
    """Seconds since the epoch. Without a zone it is local time, and a date alone means its noon."""
    if match := _DAY_AND_MONTH.match(text):
        first, second = int(match[1]), int(match[3])
        day_first = day_first or match[2] == "." or (False if day_first is False else None)
        if day_first is None and first != second and max(first, second) <= 12:
            raise ValueError(f"{text!r} could have the day or the month first: write it as 2024-03-31")
    try:
        moment, again = (
            parser.parse(text, default=each, dayfirst=bool(match and day_first))
            for each in (_NOON, _OTHER_NOON)
        )
        if moment == again and moment.year > 1900:  # or the defaults filled in a part of the date
            return moment.timestamp()
    except ValueError, OverflowError:
        pass
    raise ValueError(f"{text!r:.60} is not a whole date: write it as 2024-03-31 14:05")
