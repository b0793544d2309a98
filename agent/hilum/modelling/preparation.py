"""Scaling, imputation and the filters that come before selection."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SelectorMixin, f_classif
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from hilum.modelling.recipe import Prepare

MICE_PREDICTORS = 20
MICE_LIMIT = 5.0  # standard deviations; a regression on an outlier would otherwise impute a wilder one
_BLOCK = 512


class _Filter(SelectorMixin, BaseEstimator):
    support_: NDArray[np.bool_]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_


class CorrelationFilter(_Filter):
    """Drops constant columns, and each whose Pearson |r| with an earlier, kept one is above `limit`."""

    def __init__(self, limit: float = 0.95) -> None:
        self.limit = limit

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        keep = np.ptp(X, axis=0) > 0
        if not keep.any():
            raise ValueError("Every feature is constant or empty in the training rows.")
        if self.limit < 1:
            units = X - X.mean(axis=0)
            units /= np.where(keep, np.linalg.norm(units, axis=0), 1)
            for start in range(0, len(keep), _BLOCK):  # the whole matrix can take gigabytes
                alike = np.abs(units[:, start : start + _BLOCK].T @ units[:, : start + _BLOCK]) > self.limit
                for column, row in enumerate(alike, start):
                    keep[column] &= not (row[:column] & keep[:column]).any()
        self.support_ = keep
        return self


class AnovaFilter(_Filter):
    """Keeps the columns with an ANOVA p below `alpha`, or the best one if there is none."""

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any) -> Self:
        p = np.nan_to_num(f_classif(*validate_data(self, X, y))[1], nan=1)
        self.support_ = p < self.alpha
        self.support_[p.argmin()] = True
        return self


def preparation_steps(prepare: Prepare, seed: int) -> list[tuple[str, Any]]:
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    if prepare.impute == "mice":
        imputer = IterativeImputer(
            max_iter=prepare.mice_rounds,
            n_nearest_features=MICE_PREDICTORS,
            initial_strategy="median",
            skip_complete=True,
            min_value=-MICE_LIMIT,
            max_value=MICE_LIMIT,
            keep_empty_features=True,
            random_state=seed,
        )
    steps = [
        ("scale", StandardScaler()),
        ("impute", imputer),
        ("decorrelate", CorrelationFilter(prepare.max_correlation)),
    ]
    return [*steps, ("anova", AnovaFilter(prepare.anova_p))] if prepare.anova_p else steps
