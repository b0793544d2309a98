"""From users' tables to patients, labels and features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hilum.analysis.extraction import EDITED_COLUMN, PROVENANCE_COLUMN, Provenance
from hilum.bundles.steps import Index, Matrix
from hilum.bundles.target import Target
from hilum.clinical.quantities import find_quantity, split_unit
from hilum.clinical.sheet import is_clear_sex
from hilum.modelling.columns import CLINICAL, ID_LIKE, READER, kind_of, why_not_a_feature
from hilum.modelling.labels import classes_of, keys_of, listed, spellings
from hilum.sheets.ids import PATIENT_NAMES, loose
from hilum.sheets.table import Column, Table

NO_SITE = "not given"
MIN_TELLING_VALUES = 8  # two rows that share this many different values are one scan
GROUP_NAMES = (*PATIENT_NAMES, "hilum_patient", "scan_group")


@dataclass(frozen=True)
class Roles:
    """Names of the columns that are not features."""

    label: str
    site: str | None = None
    patient: str | None = None
    readers: Sequence[str] = ()


@dataclass(eq=False)
class Dataset:
    """The labelled rows of a table. `names` are the columns of `x`."""

    table: Table
    id_column: Column | None
    roles: Roles
    target: Target
    names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def keep_rows(self, keep: np.typing.NDArray[np.bool_], why_not: str) -> None:
        if not keep.any():
            raise ValueError(f"No row is left: all {len(keep)} {why_not}.")
        if not keep.all():
            self.notes.append(f"Left out: {np.count_nonzero(~keep)} rows that {why_not}.")
            self.table = self.table.take(np.flatnonzero(keep))
            self.id_column = self.id_column and self.table[self.id_column.name]
            for name in ("x", "y", "patients", "sites"):
                self.__dict__.pop(name, None)

    @property
    def ids(self) -> list[str]:
        return self.id_column.texts if self.id_column else list(map(str, self.table.columns[0].lines))

    @cached_property
    def y(self) -> Index:
        return classes_of(self.target, self.table[self.roles.label])

    @cached_property
    def x(self) -> Matrix:
        return self.values(self.names)

    def values(self, names: Sequence[str]) -> Matrix:
        columns = [self.table[name] for name in names]
        for column in columns:
            if column.numbers is None:
                raise ValueError(
                    f"The column {column.name!r} holds text, not numbers: {listed(column.texts)}."
                )
        return np.column_stack([column.numbers for column in columns if column.numbers is not None])

    def clinical_sources(self, names: Sequence[str]) -> dict[str, tuple[str, float]]:
        """For each column that the node can fill, the clinical value and the factor from its unit."""
        found = {}
        for column in names:
            name, unit = split_unit(column)
            quantity = find_quantity(name)
            if quantity and (quantity.name != "male" or is_clear_sex(name, self.table[column].texts)):
                with suppress(ValueError):  # a unit is never guessed
                    found[column] = quantity.name, quantity.factor(unit)
        return found

    def varies(self, name: str) -> bool:
        values = self.values([name])
        return len(np.unique(values[~np.isnan(values)])) > 1

    @cached_property
    def sites(self) -> np.typing.NDArray[np.str_] | None:
        if not self.roles.site:
            return None
        texts = self.table[self.roles.site].texts
        names = spellings(texts)
        return np.array([names.get(key, NO_SITE) for key in keys_of(texts)])

    @property
    def edited(self) -> np.typing.NDArray[np.bool_]:
        column = self.table.get(EDITED_COLUMN)
        return np.array(column.texts) != "" if column else np.zeros(len(self.table), bool)

    @property
    def readers(self) -> list[Column]:
        named = [self.table[name] for name in self.roles.readers]
        found = [(column, match) for column in self.table.columns if (match := READER.fullmatch(column.name))]
        # Of reader1 and reader1_confidence, the plainer name is the rating.
        plainest = min(
            (match.group(1, 4) for _, match in found),
            key=lambda parts: len(str(parts).replace("None", "")),
            default=None,
        )
        return named or [column for column, match in found if match.group(1, 4) == plainest]

    @cached_property
    def patients(self) -> Index:
        """A number for each row. Rows share one if they share a patient's id, or the features of one scan."""
        columns = [*map(self.table.get, GROUP_NAMES), *filter(_names_patients, self.table.columns)]
        columns += [self.table[self.roles.patient]] if self.roles.patient else []
        keys: list[Sequence[Any]] = [
            list(map(loose, each.texts)) for each in (*columns, self.id_column) if each
        ]
        imaging = [place for place, name in enumerate(self.names) if kind_of(name) != CLINICAL]
        rows = self.x[:, imaging] if len(imaging) >= MIN_TELLING_VALUES else self.x
        keys.append([len(np.unique(row)) >= MIN_TELLING_VALUES and row.tobytes() for row in rows])
        links = [(0, 0)]
        for each in keys:
            first: dict[Any, int] = {}
            links += [(row, first.setdefault(key, row)) for row, key in enumerate(each) if key]
        graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), (len(rows), len(rows)))
        return np.asarray(connected_components(graph, directed=False)[1], np.int64)

    @cached_property
    def provenance(self) -> Provenance | None:
        """None for a table that `hilum extract` did not write."""
        if not (column := self.table.get(PROVENANCE_COLUMN)):
            return None
        found = []
        for text in dict.fromkeys(column.texts):
            where = column.where(column.texts.index(text))
            try:
                found.append(Provenance.model_validate_json(text))
            except ValidationError:
                raise ValueError(
                    f"{where}: this row is not from hilum extract, or the cell was changed."
                ) from None
            if difference := found[-1].difference(found[0]):
                raise ValueError(
                    f"{where}: this row was extracted with {difference}. Extract all rows alike."
                )
        return found[0]


def _names_patients(column: Column) -> bool:
    """Any id with too many values to be a site's or a scanner's."""
    return why_not_a_feature(column.name) == ID_LIKE and len(set(column.texts)) >= max(
        8, len(column.cells) / 20
    )
