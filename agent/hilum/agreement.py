"""Agreement between measurements, and between readers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


@np.errstate(invalid="ignore", divide="ignore")
def icc(*measurements: ArrayLike) -> NDArray[np.float64]:
    """ICC(2,1): absolute agreement between single measurements. Patients are on the last axis."""
    table = np.stack([np.asarray(each, np.float64) for each in measurements])
    raters, patients = len(table), table.shape[-1]
    between = raters * table.mean(axis=0).var(axis=-1, ddof=1)
    bias = patients * table.mean(axis=-1).var(axis=0, ddof=1)
    error = (table - table.mean(axis=0)).var(axis=-1, ddof=1).sum(axis=0) / (raters - 1)
    return np.asarray(
        (between - error) / (between + (raters - 1) * error + raters * (bias - error) / patients)
    )


@np.errstate(invalid="ignore", divide="ignore")
def fleiss_kappa(counts: ArrayLike) -> float:
    """`counts` holds, for each patient, how many readers chose each category."""
    table = np.asarray(counts, np.float64)
    readers = table.sum(axis=1)
    observed = np.mean((table * (table - 1)).sum(axis=1) / (readers * (readers - 1)))
    chance = np.sum((table / readers[:, None]).mean(axis=0) ** 2)
    return float((observed - chance) / (1 - chance))
