"""Several tables as one, joined on the id."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from hilum.modelling.columns import matching
from hilum.modelling.conditions import Condition
from hilum.modelling.labels import keyer
from hilum.sheets.ids import ID_NAMES, PATIENT_NAMES, match_ids, natural
from hilum.sheets.reading import plain
from hilum.sheets.table import Column, Table, check_unique, read_table


class Joined(NamedTuple):
    """Rows are in the order of their ids, so that the order in the files changes nothing."""

    table: Table
    ids: Column | None
    notes: list[str]


def join_tables(
    sources: Sequence[Any],
    label: str,
    id_name: str | None,
    conditions: Sequence[Condition],
    drop: Collection[str],
) -> Joined:
    tables = [read_table(source, [label, id_name or label]) for source in sources]
    for condition in conditions:
        if not any(table.get(condition.column) for table in tables):
            tables[0][condition.column]  # raises
    names = [name for name in ID_NAMES if plain(name) != plain(label)]
    id_name = id_name or next((name for name in names if all(table.get(name) for table in tables)), None)
    if id_name is None and len(tables) > 1:
        raise ValueError("The tables have no id column in common. Name it with --id.")
    tables = [_usable(table, label, id_name, conditions) for table in tables]
    if id_name is None:
        return Joined(tables[0], None, ["There is no id column, so each row counts as one patient."])

    # A table of scans, each with its own id, may share a row of a table of patients.
    own_id = id_name
    if len(tables) > 1 and plain(id_name) in map(plain, PATIENT_NAMES):
        tables.sort(key=lambda table: len(set(table[id_name].texts)) == len(table))
        scans = tables[0].first(name for name in names if name not in PATIENT_NAMES)
        own_id = scans.name if scans and len(set(tables[0][id_name].texts)) < len(tables[0]) else id_name
    first, *others = tables
    for column in (first[own_id], *(other[id_name] for other in others)):
        check_unique(column)
    ids, keys = first[own_id].texts, first[id_name].texts
    distinct = list(dict.fromkeys(keys))
    matches = (
        dict(zip(distinct, match_ids(distinct, other[id_name].texts), strict=True)) for other in others
    )
    places = [[match[key] for key in keys] for match in matches]
    shared = [row for row in range(len(ids)) if all(each[row] is not None for each in places)]
    if not shared:
        raise ValueError(f"No {id_name} is in all of the tables. The first has {', '.join(ids[:3])}, ...")
    shared.sort(key=lambda row: (natural(ids[row]), ids[row]))
    notes = [
        f"Left out: {len(table) - len(shared)} rows of table {number}, whose id is not in every other table."
        for number, table in enumerate([first, *others], 1)
        if len(table) > len(shared)
    ]
    joined = first.take(shared)
    for other, place in zip(others, places, strict=True):
        joined = _merged(joined, other.take([place[row] or 0 for row in shared]), id_name, drop)
    return Joined(joined, joined[own_id], notes)


def _usable(table: Table, label: str, id_name: str | None, conditions: Sequence[Condition]) -> Table:
    keep = np.ones(len(table), bool)
    for condition in conditions:
        if column := table.get(condition.column):
            keep &= condition.holds(column)
    if id_name:
        ids, labels = table[id_name], table.get(label)
        for row in np.flatnonzero(keep):
            if not ids.texts[row] and labels and labels.texts[row]:
                raise ValueError(f"{ids.where(row)}: the row has a label but no id.")
            # A footnote fills one cell.
            keep[row] = bool(ids.texts[row]) and any(
                each.cells[row] != "" for each in table.columns if each is not ids
            )
    if not keep.any():
        raise ValueError(f"No row of {table.source} is left" + " after --where" * bool(conditions) + ".")
    return table if keep.all() else table.take(np.flatnonzero(keep))


def _merged(left: Table, right: Table, id_name: str, drop: Collection[str]) -> Table:
    """A column that both have must agree wherever both fill it."""
    columns = {column.name: column for column in left.columns}
    for column in right.columns:
        if not (twin := left.get(column.name)):
            columns[column.name] = column
        elif plain(column.name) != plain(id_name) and not matching([column.name], drop):
            pairs = list(zip(twin.texts, column.texts, strict=True))
            key_of = keyer([*twin.texts, *column.texts])
            for row, (ours, theirs) in enumerate(pairs):
                if ours and theirs and ours != theirs and key_of(ours) != key_of(theirs):
                    raise ValueError(
                        f"{column.where(row)} has {theirs!r:.40}, but {twin.where(row)} has {ours!r:.40}. "
                        "Correct one, rename one, or leave both out with --drop."
                    )
            if any(theirs and not ours for ours, theirs in pairs):
                cells = np.array([ours or theirs for ours, theirs in pairs], object)
                columns[twin.name] = Column(
                    twin.name, cells, twin.source, twin.lines, twin.marks | column.marks
                )
    return Table(f"{left.source} and {right.source}", columns.values())
