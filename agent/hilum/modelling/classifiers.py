"""The classifiers, and the settings tried for each, from the simplest to the most flexible."""

import warnings
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from hilum.bundles.steps import Matrix
from hilum.modelling.recipe import Classifier, Search

type Settings = tuple[tuple[str, Any], ...]


class Svm(ClassifierMixin, BaseEstimator):
    """An RBF machine for each class. Its margins become probabilities in the calibration that follows."""

    def __init__(self, C: float = 1.0, gamma: float | None = None) -> None:
        self.C = C
        self.gamma = gamma

    def fit(self, X: Matrix, y: Any) -> Self:
        self.machines_ = OneVsRestClassifier(SVC(C=self.C, gamma=self.gamma or 1 / X.shape[1])).fit(X, y)
        self.classes_ = self.machines_.classes_
        return self

    def predict_proba(self, X: Matrix) -> Matrix:
        margins = self.machines_.decision_function(X).reshape(len(X), -1)
        return np.asarray(
            softmax(np.pad(margins, ((0, 0), (len(self.classes_) - margins.shape[1], 0))), axis=1)
        )


def _xgboost() -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=100, learning_rate=0.08, max_bin=32, colsample_bytree=0.5, n_jobs=1)


def _lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(learning_rate=0.05, max_bin=32, colsample_bytree=0.5, n_jobs=1, verbose=-1)


_CLASSIFIERS: dict[str, tuple[Callable[[], Any], dict[str, tuple[Any, ...]]]] = {
    "logistic": (lambda: LogisticRegression(max_iter=300), {"C": (0.01, 0.3, 10)}),
    "lasso": (lambda: LogisticRegression(l1_ratio=1, solver="saga", tol=1e-3), {"C": (0.05, 0.5, 5)}),
    "lda": (lambda: LinearDiscriminantAnalysis(solver="lsqr"), {"shrinkage": (0.5, 0.05, 0.001)}),
    "tree": (lambda: DecisionTreeClassifier(min_samples_leaf=0.02), {"max_depth": (2, 4, 8)}),
    "forest": (lambda: RandomForestClassifier(max_samples=0.7), {"min_samples_leaf": (10, 3)}),
    "adaboost": (AdaBoostClassifier, {"learning_rate": (0.5,)}),
    "naive_bayes": (GaussianNB, {"var_smoothing": (1e-2, 1e-9)}),
    "mlp": (lambda: MLPClassifier((32,), solver="lbfgs", max_iter=100), {"alpha": (30, 3)}),
    "svm": (Svm, {"C": (0.3, 2, 10)}),
    "xgboost": (_xgboost, {"max_depth": (2, 4)}),
    "lightgbm": (_lightgbm, {"num_leaves": (4, 12)}),
    "knn": (KNeighborsClassifier, {"n_neighbors": (45, 15, 5)}),
}
# A bundle could not hold what these choose.
_FIXED = {
    "activation",
    "booster",
    "boosting_type",
    "estimator",
    "linear_tree",
    "metric",
    "objective",
    "p",
    "weights",
}


def settings_to_try(name: Classifier, search: Search) -> list[Settings]:
    grid = search.grids.get(name, _CLASSIFIERS[name][1])
    if name in search.grids and (
        wrong := grid.keys() - (_CLASSIFIERS[name][0]().get_params().keys() - _FIXED)
    ):
        raise ValueError(f"The recipe's grid for {name} has {min(wrong)!r}, which is not a setting to tune.")
    choices = [list(map(_from_toml, values)) for values in grid.values()]
    for key, values in zip(grid, choices, strict=True) if name in search.grids else ():
        for value in values:
            _try_out(name, key, value)
    if not search.tune:
        choices = [[values[len(values) // 2]] for values in choices]
    return [tuple(zip(grid, values, strict=True)) for values in product(*choices)]


def _from_toml(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else None if value in ("none", "None") else value


@cache
def _try_out(name: str, key: str, value: Any) -> None:
    """The search itself skips the libraries' checks, for speed."""
    x = np.random.default_rng(0).normal(size=(40, 64))
    try:
        with warnings.catch_warnings(action="ignore"):
            build_classifier(name, ((key, value),), 0).fit(x, np.arange(40) % 2)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"The recipe's grid for {name} cannot have {key} = {value!r}. {cause}") from None


def build_classifier(name: str, settings: Settings, seed: int) -> Any:
    classifier = _CLASSIFIERS[name][0]().set_params(**dict(settings))
    return classifier.set_params(random_state=seed) if hasattr(classifier, "random_state") else classifier
