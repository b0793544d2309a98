"""Measures of agreement, and their intervals over patients."""

from collections.abc import Sequence

import numpy as np

from hilum.segmentation.cleanup import Mask


def dice(found: Mask, truth: Mask) -> float:
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 2 * int(np.count_nonzero(found & truth)) / int(total) if total else 1.0


def icc(first: Sequence[float], second: Sequence[float]) -> float:
    """ICC(2,1): absolute agreement between two single measurements of each patient."""
    table = np.array([first, second]).T
    patients = len(table)
    between = 2 * table.mean(axis=1).var(ddof=1)
    raters = patients * table.mean(axis=0).var(ddof=1)
    error = np.diff(table).var(ddof=1) / 2
    return float((between - error) / (between + error + 2 * (raters - error) / patients))


def summarise(values: Sequence[float]) -> dict[str, float]:
    """The mean with a 95% bootstrap interval, and the range."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    figures = {"mean": np.mean(values), "low": low, "high": high, "min": min(values), "max": max(values)}
    return {"n": len(values)} | {name: round(float(figure), 4) for name, figure in figures.items()}
