"""Pairing the rows of a label sheet with scans. Where there is doubt, a row gets no scan."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from hilum.cohort.scans import Scan, name_of
from hilum.sheets.ids import match_ids
from hilum.sheets.reading import TEXT_FILES, WORKBOOKS
from hilum.sheets.table import Column, Table, check_unique, read_table

PATH_NAMES = ("path", "folder", "file", "filename", "image")


def find_sheet(root: Path, outputs: Collection[Path]) -> Path | None:
    sheets = [
        path
        for path in sorted(root.iterdir())
        if path.suffix.lower() in (*TEXT_FILES[:2], *WORKBOOKS)
        and path.name[0] not in ".~"
        and path not in outputs
    ]
    if len(sheets) > 1:
        raise ValueError(
            f"{root} holds {' and '.join(each.name for each in sheets)}. Choose one with --labels."
        )
    return sheets[0] if sheets else None


def read_labels(path: Path, id_name: str | None) -> tuple[Table, Column]:
    """The sheet without footnotes, and its ids."""
    table = read_table(path, [id_name] if id_name else PATH_NAMES)
    if not (ids := table.id_column(id_name) or table.first(PATH_NAMES)):
        names = ", ".join(column.name for column in table.columns[:12])
        raise ValueError(f"{path} has no column named id. Name the right one with --id: it has {names}.")
    for row in np.flatnonzero(np.equal(ids.texts, "")):
        if any(letter.isdigit() for column in table.columns for letter in column.texts[row]):
            raise ValueError(f"{ids.where(row)}: the row has values but no id.")
    table = table.take(np.flatnonzero(ids.texts))
    check_unique(table[ids.name])
    return table, table[ids.name]


def scans_of_rows(table: Table, ids: Column, scans: Sequence[Scan], root: Path) -> list[list[Scan]]:
    """A row is known by its path if the sheet has paths, and else by its id. Each scan goes to one row.

    A scan answers to a file or folder of its own, the outermost first; then to its accession number; then to
    its patient id; and last to a folder that it shares with other scans.
    """
    keys = [_relative(text, root) for text in (table.first(PATH_NAMES) or ids).texts]
    depths = range(max((len(scan.places) for scan in scans), default=0))

    def fits(depth: int) -> int:
        names = list({name_of(scan.places[depth]) for scan in scans if depth < len(scan.places)})
        return sum(each is not None for each in match_ids(names, keys))

    # Below the depth at which most ids are found, a folder named 2 is a series and not a patient.
    usual = max(depths, key=fits, default=0)

    def at(depth: int, own: bool, whole: bool) -> Callable[[Scan], str]:
        def name(scan: Scan) -> str:
            if depth >= len(scan.places) or (scan.places[depth] in scan.own_places) != own:
                return ""
            if whole:
                return _relative(str(scan.places[depth]), root)
            text = name_of(scan.places[depth])
            return "" if depth > usual and text.isdecimal() else text

        return name

    own, shared = (
        [at(depth, mine, whole) for depth in depths for whole in (True, False)] for mine in (True, False)
    )
    found: list[list[Scan]] = [[] for _ in keys]
    left = list(scans)
    for name in (*own, lambda scan: scan.accession, lambda scan: scan.patient[0], *shared):
        taken = [bool(each) for each in found]
        names = list(filter(None, dict.fromkeys(map(name, left))))
        rows = dict(zip(names, match_ids(names, keys), strict=True))
        unmatched: list[Scan] = []
        for scan in left:
            row = rows.get(name(scan))
            (unmatched if row is None or (taken[row] and name not in own) else found[row]).append(scan)
        left = unmatched
    return found


def own_ids(scans: Sequence[Scan], root: Path) -> list[str]:
    """Without a sheet: the name of a scan's own file or folder, or its path if that name repeats."""
    places = [scan.own_places[0] if scan.own_places else None for scan in scans]
    names = [
        name_of(place) if place else scan.accession or scan.patient[0]
        for place, scan in zip(places, scans, strict=True)
    ]
    counts = Counter(name.casefold() for name in names)
    return [
        name
        if name and counts[name.casefold()] == 1
        else _relative(str(place), root)
        if place
        else scan.study
        for name, place, scan in zip(names, places, scans, strict=True)
    ]


def _relative(text: str, root: Path) -> str:
    path = Path(PureWindowsPath(text).as_posix())
    path = path.relative_to(root) if path.is_relative_to(root) else path
    return (path.parent / name_of(path)).as_posix()
