"""Tests: DeLong's, Benjamini-Hochberg, and those of a cohort table."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from hilum.bundles.steps import Index, Matrix
from hilum.modelling.metrics import Estimate, Flags

Z_95 = float(stats.norm.ppf(0.975))


class Auc(NamedTuple):
    """`parts` has each patient's part in the error: their squares add up to DeLong's variance."""

    value: float
    parts: Matrix

    @property
    def variance(self) -> float:
        return float(self.parts @ self.parts)

    @property
    def estimate(self) -> Estimate:
        low, high = np.clip(self.value + Z_95 * np.sqrt(self.variance) * np.array([-1, 1]), 0, 1).tolist()
        return Estimate(self.value, low, high)


def delong(truths: Flags, scores: Matrix, patients: Index | None = None) -> Auc:
    """The AUC of a score, or the mean AUC of a column for each endpoint. A patient's rows count as one."""
    values, parts = [], np.zeros(len(truths))
    for truth, score in zip(np.atleast_2d(truths.T), np.atleast_2d(scores.T), strict=True):
        if min(truth.sum(), (~truth).sum()) < 2:
            continue
        ranks = stats.rankdata(score)
        for side, sign in ((~truth, -1), (truth, 1)):
            beaten = (ranks[side] - stats.rankdata(score[side])) / np.count_nonzero(~side)
            parts[side] += sign * (beaten - beaten.mean()) / np.sqrt(len(beaten) * (len(beaten) - 1))
        values.append(beaten.mean())
    if not values:
        return Auc(np.nan, parts * np.nan)
    parts /= len(values)
    return Auc(float(np.mean(values)), parts if patients is None else np.bincount(patients, parts))


def paired_p(first: Auc, second: Auc) -> float:
    """For two scores of the same patients."""
    return difference_p(first.value - second.value, Auc(0, first.parts - second.parts).variance)


def difference_p(difference: float, variance: float) -> float:
    if variance < 1e-24:
        return float(abs(difference) < 1e-12)
    return float(2 * stats.norm.sf(abs(difference) / np.sqrt(variance)))


def benjamini_hochberg(p: list[float]) -> list[float]:
    q = np.array(p, np.float64)
    q[~np.isnan(q)] = stats.false_discovery_control(q[~np.isnan(q)])
    return list(map(float, q))


def logistic_slope(values: Matrix, truth: Flags) -> tuple[int, float]:
    """The sign of the slope in a logistic regression on one feature, and the p of its score test."""
    if len(values) < 3 or np.ptp(values) == 0 or truth.all() or not truth.any():
        return 1, np.nan
    r = np.corrcoef(values, truth)[0, 1]
    return 1 if r >= 0 else -1, float(stats.chi2.sf(len(values) * r**2, 1))


def compare_numbers(groups: list[Matrix]) -> tuple[bool, str, float]:
    """Whether every group passes Shapiro-Wilk, the test that fits, and its p."""
    if min(map(len, groups)) < 3 or np.ptp(np.concatenate(groups)) == 0:
        return False, "", np.nan
    normal = all(np.ptp(each) > 0 and stats.shapiro(each[:5000]).pvalue > 0.05 for each in groups)
    if normal:
        name = "Welch t" if len(groups) == 2 else "Welch ANOVA"
        return True, name, float(stats.f_oneway(*groups, equal_var=False).pvalue)
    name, test = (
        ("Mann-Whitney", stats.mannwhitneyu) if len(groups) == 2 else ("Kruskal-Wallis", stats.kruskal)
    )
    return False, name, float(test(*groups).pvalue)


def compare_counts(table: Index) -> tuple[str, float]:
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return "", np.nan
    if stats.contingency.expected_freq(table).min() >= 5:
        return "chi-square", float(stats.chi2_contingency(table).pvalue)
    method = None if table.shape == (2, 2) else stats.MonteCarloMethod(rng=np.random.default_rng(0))
    return "Fisher", float(stats.fisher_exact(table, method=method).pvalue)
