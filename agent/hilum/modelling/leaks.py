"""Stopping a run in which a column gives the label away. These limits are rules."""

import numpy as np
from scipy import stats

from hilum.bundles.steps import Index, Matrix
from hilum.bundles.target import Target
from hilum.modelling.metrics import Flags, areas
from hilum.sheets.table import Column

FEW_VALUES = 12
MAX_AGREEMENT = 0.95  # balanced accuracy, for a column with few values
MAX_AUC = 0.99
MIN_ROWS = 4  # on either side
MIN_FILLED = 0.25
MIN_IMPLYING_ROWS, MAX_CHANCE = 20, 1e-6


def check_for_leaks(columns: list[Column], target: Target, y: Index) -> None:
    for column in columns:
        values = column.numbers
        if values is None:
            distinct, codes = np.unique(np.char.lower(column.texts), return_inverse=True)
            if len(distinct) > FEW_VALUES:
                continue
            values = np.where(distinct[codes] == "", np.nan, codes)
        for truth in target.truths(y).T:
            if fault := _fault(values, truth, len(columns)):
                raise ValueError(
                    f"The column {column.name!r} all but equals the label {target.column!r}: {fault}. "
                    "Leave it out with --drop, or if it is truly known at the time of the scan, "
                    "name it in --keep."
                )


def _fault(values: Matrix, truth: Flags, tried: int) -> str | None:
    known = ~np.isnan(values)
    if not known.all() and _agreement(known.astype(np.int64), truth) >= MAX_AGREEMENT:
        return "whether it is filled in tells the class"
    values, truth = values[known], truth[known]
    if known.mean() < MIN_FILLED or min(truth.sum(), (~truth).sum()) < MIN_ROWS:
        return None
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= min(FEW_VALUES, len(values) // 3):
        if (agreement := _agreement(codes, truth)) >= MAX_AGREEMENT:
            return f"its values tell the class in {agreement:.0%} of rows"
        return _implication(codes, truth) if len(distinct) == 2 else None
    auc = float(areas(truth, values)["auc"][0])
    # Among many columns and few patients, one will separate them by chance.
    if (
        max(auc, 1 - auc) >= MAX_AUC
        and stats.mannwhitneyu(values[truth], values[~truth]).pvalue * tried < 0.05
    ):
        return f"alone it has an AUC of {max(auc, 1 - auc):.3f}"
    return None


def _agreement(codes: Index, truth: Flags) -> float:
    shares = [np.bincount(codes[side], minlength=codes.max() + 1) / side.sum() for side in (truth, ~truth)]
    return float(np.max(shares, axis=0).sum() / 2)


def _implication(codes: Index, truth: Flags) -> str | None:
    """As death implies a severe course."""
    rarer = truth[codes == np.bincount(codes).argmin()]
    pure = len(rarer) >= MIN_IMPLYING_ROWS and (rarer == rarer[0]).all()
    if pure and np.mean(truth == rarer[0]) ** len(rarer) < MAX_CHANCE:
        return f"all {len(rarer)} rows with its rarer value are in one class, as with another outcome"
    return None
