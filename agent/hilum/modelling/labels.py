"""From a column of labels to classes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from hilum.bundles.steps import Index
from hilum.bundles.target import Kind, Target
from hilum.sheets.ids import natural
from hilum.sheets.numbers import vocabulary
from hilum.sheets.reading import plain, text_of
from hilum.sheets.table import Column

MAX_CLASSES = 12
# Words whose order needs no asking.
_SCALES = (
    ("control|normal|none|healthy|clear", "mild", "moderate|regular|common", "severe", "critical"),
    ("verylow", "low", "equivocal|medium|intermediate", "high", "veryhigh"),
    ("control|normal|healthy|clear|cap|other", "covid|covid19|case|pneumonia"),
    ("-", "+", "++", "+++"),
    ("f|w|female|woman", "m|male|man"),
    ("alive|survived|discharged", "dead|died|death|deceased"),
)


def keyer(texts: Iterable[str]) -> Callable[[str], str]:
    """For a column, what all spellings of a value share: 1, 1.0 and yes; Mild and mild."""
    meanings = vocabulary(texts)
    meanings = meanings if "yes" in meanings else {}

    @cache
    def key(text: str) -> str:
        if text.casefold() in meanings:
            return text_of(meanings[text.casefold()])
        if _is_number(text):
            return text_of(float(text.replace(",", ".")))
        return plain(text) if plain(text).isalnum() else "".join(text.casefold().split())

    return key


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d{1,15}([.,]\d+)?", text))


def keys_of(texts: Sequence[str]) -> list[str]:
    return list(map(keyer(texts), texts))


def spellings(texts: Sequence[str]) -> dict[str, str]:
    """The most common spelling of each value, by its key."""
    found: dict[str, str] = {}
    key_of = keyer(texts)
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        if key := key_of(text):
            found.setdefault(key, key if _is_number(text) else text)
    return found


def listed(texts: Sequence[str]) -> str:
    values = sorted(spellings(texts).values(), key=natural)
    return ", ".join(each[:40] for each in values[:MAX_CLASSES]) + ", ..." * (len(values) > MAX_CLASSES)


def define_target(column: Column, positive: Sequence[str], order: Sequence[str], ordinal: bool) -> Target:
    names, key_of = spellings(column.texts), keyer(column.texts)
    has = f"{column.name} has {listed(column.texts) or 'no values'}"
    for value in (*positive, *order):
        if key_of(value) not in names:
            raise ValueError(f"No row has the label {value!r}: {has}.")
    if positive and order:
        raise ValueError("Give --positive or --order, not both.")

    kind: Kind = "ordinal" if order or ordinal else "multiclass"
    if positive:
        chosen = list(dict.fromkeys(map(key_of, positive)))
        members = [sorted(names.keys() - chosen, key=natural), chosen]
    elif order:
        members = [[key] for key in dict.fromkeys(map(key_of, order))]
    else:
        keys = _ranked(list(names))
        if keys is None and len(names) == 2:
            raise ValueError(f"{has}. Say which is positive, with --positive.")
        if keys is None and ordinal and len(names) <= MAX_CLASSES:
            raise ValueError(f"{has}. List the grades from the lowest to the highest, with --order.")
        members = [[key] for key in keys or sorted(names, key=natural)]
        odd = [name for name in names.values() if re.fullmatch(r"\D*[06]", name)]
        if odd and "corads" in plain(column.name) and ordinal and len(names) > 2:
            raise ValueError(f"CO-RADS {odd[0]} is no grade of suspicion. Name the grades with --order.")
    if len(members) < 2 or not all(members):
        raise ValueError(f"The label has only one class, and a model needs two: {has}.")
    if len(members) > MAX_CLASSES:
        raise ValueError(
            f"The label has {len(members)} different values, past the limit of {MAX_CLASSES}: {has}."
        )
    return Target(
        column=column.name,
        kind="binary" if len(members) == 2 else kind,
        classes=tuple(" or ".join(names[key] for key in keys) for keys in members),
        members=tuple(map(tuple, members)),
    )


def classes_of(target: Target, column: Column) -> Index:
    """-1 for a blank, and -2 for a value that is in no class."""
    places = {key: place for place, keys in enumerate(target.members) for key in keys} | {"": -1}
    return np.array([places.get(key, -2) for key in keys_of(column.texts)], np.int64)


def _ranked(keys: list[str]) -> list[str] | None:
    """From the lowest to the highest, if the values themselves say so."""
    if all(map(_is_number, keys)):
        return sorted(keys, key=float)
    if len({re.sub(r"\d+", "#", key) for key in keys}) == 1:  # CO-RADS 3, CT-2
        return sorted(keys, key=natural)
    if len(keys) == 2:
        longer, shorter = sorted(keys, key=len, reverse=True)
        if longer in (f"non{shorter}", f"no{shorter}", f"not{shorter}"):
            return [longer, shorter]
    for scale in _SCALES:
        ranks = {key: place for key in keys for place, words in enumerate(scale) if key in words.split("|")}
        if len(set(ranks.values())) == len(keys):
            return sorted(keys, key=ranks.__getitem__)
    return None
