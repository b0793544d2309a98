"""Measures of agreement, and their intervals over patients."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np

from hilum.agreement import icc


def summarise(values: Sequence[float]) -> dict[str, float]:
    """The mean with a 95% bootstrap interval, and the range."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return _rounded(len(values), value=np.mean(values), low=low, high=high, min=min(values), max=max(values))


def summarise_icc(first: Sequence[float], second: Sequence[float]) -> dict[str, float]:
    """The ICC with a 95% bootstrap interval."""
    draws = np.random.default_rng(0).choice(np.array([first, second]).T, (2000, len(first)))
    values = [float(icc(*draw.T)) for draw in draws if np.ptp(draw[:, 0]) > 0]
    low, high = np.percentile(values or [0], [2.5, 97.5])
    return _rounded(len(first), value=icc(first, second), low=low, high=high)


def _rounded(n: int, **figures: SupportsFloat) -> dict[str, float]:
    return {"n": n} | {name: round(float(figure), 4) for name, figure in figures.items()}
