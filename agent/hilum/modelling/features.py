"""Which columns become features."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hilum.bundles.steps import Index
from hilum.modelling.columns import CLINICAL, KINDS, kind_of, matching, why_not_a_feature
from hilum.modelling.dataset import Dataset
from hilum.modelling.leaks import check_for_leaks
from hilum.sheets.table import Column

MAX_FEATURES = 50_000


class Features(NamedTuple):
    names: list[str]
    sets: dict[str, Index]
    unused: dict[str, str]  # why, by name


def choose_features(
    data: Dataset, sets: Mapping[str, Sequence[str]], drop: Sequence[str], keep: Sequence[str]
) -> Features:
    """`keep` adds to every set. Only a column's own name there overrules the guards against leaks."""
    table, roles = data.table, data.roles
    every = [column.name for column in table.columns]
    for pattern in (*drop, *keep):
        if not matching(every, [pattern]):
            table[pattern]  # raises
    given = {"the label": roles.label, "the site": roles.site, "the patient": roles.patient}
    unused = dict.fromkeys(matching(every, drop), "dropped")
    unused |= {column.name: "a reader's label" for column in data.readers}
    unused |= {table[name].name: role for role, name in given.items() if name}
    if data.id_column:
        unused[data.id_column.name] = "the id"
    trusted = set(matching(every, [each for each in keep if "*" not in each and each not in KINDS]))

    guarded = [column for column in table.columns if column.name not in unused.keys() | trusted]
    unused |= {each.name: why for each in guarded if (why := why_not_a_feature(each.name) or _counter(each))}
    extraction = data.provenance and data.provenance.extraction
    made = {name for name in every if extraction and extraction.makes(name) and kind_of(name) != CLINICAL}
    check_for_leaks(
        [each for each in guarded if each.name not in unused and each.name not in made], data.target, data.y
    )

    for column in table.columns:
        if column.name not in unused and (column.numbers is None or not data.varies(column.name)):
            unused[column.name] = "text" if column.numbers is None else "constant or empty"
    usable = [name for name in every if name not in unused]
    if not usable:
        raise ValueError(f"No column is left to be a feature. {describe_unused(unused)}")
    chosen = named_sets(usable, sets, keep)
    unused |= dict.fromkeys(
        sorted(set(usable).difference(*chosen.values())), "not in this recipe (see --keep)"
    )
    names = [name for name in usable if name not in unused]
    if len(names) > MAX_FEATURES:
        raise ValueError(f"There are {len(names):,} features, past the limit of {MAX_FEATURES:,}.")
    return Features(
        names, {name: np.flatnonzero(np.isin(names, each)) for name, each in chosen.items()}, unused
    )


def named_sets(
    names: Sequence[str], sets: Mapping[str, Sequence[str]], keep: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Without empty sets and repeats. A table that fits no set is used whole."""
    chosen: dict[str, list[str]] = {}
    for name, patterns in sets.items():
        if (
            matching(names, patterns)
            and (members := matching(names, [*patterns, *keep])) not in chosen.values()
        ):
            chosen[name] = members
    return chosen or {"all": list(names)}


def describe_unused(unused: Mapping[str, str], most: int = 8) -> str:
    reasons: dict[str, list[str]] = {}
    for name, why in unused.items():
        reasons.setdefault(why, []).append(name)
    parts = (
        f"{', '.join(names[:most])}{f' and {len(names) - most} more' * (len(names) > most)} ({why})"
        for why, names in reasons.items()
    )
    return f"Not features: {'; '.join(parts)}."


def _counter(column: Column) -> str | None:
    """Sheets are often sorted by class, and then a row number predicts it."""
    values = column.numbers
    if values is not None and len(values) > 10 and (values % 1 == 0).all():
        steps = np.diff(np.sort(values))
        # Also after --where has thinned it: chance would have repeated some of so many whole numbers.
        if steps.min() > 0 and (np.median(steps) == 1 or len(values) ** 2 > 16 * steps.sum()):
            return "a running number"
    return None
