"""A recipe's search as a scikit-learn classifier."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hilum.bundles.steps import Matrix
from hilum.bundles.target import Kind, Target
from hilum.modelling.candidates import Builder
from hilum.modelling.features import named_sets
from hilum.modelling.freezing import freeze
from hilum.modelling.recipe import Recipe, load_recipe
from hilum.modelling.search import Search


class RecipeClassifier(ClassifierMixin, BaseEstimator):
    """Searches a recipe's models by cross-validation, then refits and calibrates the winner.

    `X` holds features only, and may have NaN. `order` lists ordinal grades from the lowest, where sorting
    would not. With two classes, `predict` uses the threshold chosen in training, not 0.5.

    After `fit`: `best_pipeline_`, an uncalibrated imbalanced-learn pipeline for the columns `best_columns_`;
    `best_method_`; `cv_results_`, with a row for each method; and `thresholds_`.
    """

    def __init__(
        self,
        recipe: str | os.PathLike[str] | Recipe = "diagnosis",
        *,
        order: Sequence[Any] | None = None,
        quick: bool = False,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.recipe = recipe
        self.order = order
        self.quick = quick
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with the same value in `groups` are one patient, and stay on one side of every split."""
        X, y = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2
        )
        check_classification_targets(y)
        plan = load_recipe(self.recipe).quickened() if self.quick else load_recipe(self.recipe)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class.")
        if self.order is None and plan.ordinal and y.dtype.kind in "OUS" and len(self.classes_) > 2:
            raise ValueError("The grades are text: list them from the lowest to the highest in `order`.")
        order = list(self.classes_ if self.order is None else self.order)
        if sorted(order) != list(self.classes_):
            raise ValueError(f"`order` must list each of {self.classes_.tolist()} once.")
        self._grades = np.array([order.index(each) for each in self.classes_])
        kind: Kind = "ordinal" if plan.ordinal or self.order is not None else "multiclass"
        names = tuple(map(str, order))
        target = Target(
            column="y", kind="binary" if len(names) == 2 else kind, classes=names, members=tuple(zip(names))
        )

        columns = list(getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])]))
        sets = {
            name: np.flatnonzero(np.isin(columns, each))
            for name, each in named_sets(columns, plan.sets).items()
        }
        patients = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        search = Search(
            Builder(plan, self.random_state), X, self._grades[codes], patients, target, sets, self.n_jobs or 1
        )
        self._model = freeze(search, columns)
        self._inputs = np.flatnonzero(np.isin(columns, self._model.inputs))
        self.best_pipeline_, self.best_columns_ = search.pipeline, sets[search.winner.method.features]
        self.best_method_, self.thresholds_ = str(search.winner), self._model.thresholds
        self.cv_results_ = [
            each.method._asdict() | {"model": str(each), "mean_score": float(np.mean(search.scores[each]))}
            for each in search.ranked
        ]
        return self

    def predict_proba(self, X: Any) -> Matrix:
        return self._by_grade(X)[:, self._grades]

    def predict(self, X: Any) -> Any:
        probabilities = self._by_grade(X)
        return self.classes_[
            self._grades.argsort()[self._model.target.decide(probabilities, self.thresholds_)]
        ]

    def _by_grade(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return self._model.probabilities(X[:, self._inputs])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
