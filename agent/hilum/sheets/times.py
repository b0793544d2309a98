"""Dates and times as people type them."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./ -]) ?(\d{1,2})\2 ?(\d{4}|\d\d)\b(?!:)")
_NOON, _OTHER_NOON = datetime(1904, 1, 1, 12), datetime(1908, 3, 3, 12)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """None unless some of these dates can be read in only one way, and all of those agree."""
    matches = filter(None, map(_DAY_AND_MONTH.search, texts))
    found = {int(each[1]) > 12 for each in matches if max(int(each[1]), int(each[3])) > 12}
    return found.pop() if len(found) == 1 else None


def time_of(text: str, day_first: bool | None = None) -> float:
    """Seconds since the epoch. Without a zone it is local time, and a date alone means its noon."""
    advice = "write it as 2024-03-31 14:05"
    if match := _DAY_AND_MONTH.search(text):
        first, separator, second, year = match.groups()
        if day_first is None and separator == ".":
            day_first = True
        either = day_first is None and int(first) != int(second) and max(int(first), int(second)) <= 12
        if either or (len(year) == 2 and separator in "- "):
            raise ValueError(f"{text!r:.60} could have its day and month in another order: {advice}")
    plain = re.sub(r"(?i)(UTC|GMT)\s*(?=[+-])", "", text)  # dateutil reads UTC+2 as POSIX does: behind UTC
    try:
        options: Any = {"dayfirst": bool(match and day_first), "tzinfos": _offset}
        moment, again = (parser.parse(plain, default=each, **options) for each in (_NOON, _OTHER_NOON))
        if moment == again and moment.year > 1900:  # or the defaults filled in a part of the date
            return float(moment.timestamp())
    except ValueError, OverflowError:
        pass
    raise ValueError(f"{text!r:.60} is not a whole date, or has an unknown zone: {advice}")


def _offset(zone: str | None, seconds: int | None) -> int | None:
    """dateutil would pass over a name such as EST."""
    if zone and seconds is None:
        raise ValueError(zone)
    return seconds
