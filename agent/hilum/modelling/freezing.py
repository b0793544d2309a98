"""From a fitted scikit-learn pipeline to the steps and arrays that a bundle holds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree
from sklearn.feature_selection import SelectorMixin

from hilum.bundles.model import Model
from hilum.bundles.steps import Index, Matrix, Step, run
from hilum.modelling.candidates import quietly
from hilum.modelling.freezing_trees import tree_steps
from hilum.modelling.preparation import MICE_LIMIT
from hilum.modelling.projections import Projection
from hilum.modelling.search import Search

BACKGROUND_ROWS, MIN_AVERAGED = 16, 3
SKETCHED, SUMS, MAX_ROUNDING = 12, 4, 0.02
MIN_DISTINCT = 0.95  # of the training rows, for their sums to stand for patients


def freeze(search: Search, names: Sequence[str]) -> Model:
    """The winner, calibrated. `names` are those of all columns."""
    pipeline, columns = search.pipeline, search.sets[search.winner.method.features]
    used = np.arange(len(columns))
    for _, step in pipeline.steps:
        if isinstance(step, SelectorMixin):
            used = used[step.get_support()]
    inputs, preparation = _preparation(pipeline["scale"], pipeline["impute"], used)
    rows = search.x[:, columns[inputs]]
    prepared = run(preparation, rows)
    with quietly():
        steps = _projection(pipeline["select"]) if isinstance(pipeline["select"], Projection) else []
        steps += _classifier(search.winner.method.classifier, pipeline["classify"], run(steps, prepared[:1]))
        found, expected = run(steps, prepared), pipeline.predict_proba(search.x[:, columns])
    # Neighbours at equal distances can be told apart either way.
    ties = {"knn", "tsne"} & {*search.winner.method}
    if not ties and np.mean(np.abs(found - expected).max(axis=1) > 1e-4) > 0.02:
        raise ValueError(f"A bundle cannot hold the winning model as it was fitted: {search.winner}.")

    calibration, thresholds = search.calibration(search.winner)
    values, (sketch, seen) = search.x[:, columns[used]], _sketch(rows)
    alike = np.lexsort([found[:, -1], found.argmax(axis=1)])
    groups = np.array_split(alike, min(BACKGROUND_ROWS, len(alike) // MIN_AVERAGED))
    return Model(
        target=search.target,
        inputs=tuple(names[each] for each in columns[inputs]),
        features=tuple(names[each] for each in columns[used]),
        preparation=tuple(preparation),
        steps=(*steps, *calibration),
        thresholds=thresholds,
        ranges=np.array([np.nanmin(values, axis=0), np.nanmax(values, axis=0)]),
        background=np.array([prepared[group].mean(axis=0) for group in groups]),
        sketch=sketch,
        seen=seen,
    )


def _sketch(rows: Matrix) -> tuple[Matrix, Matrix]:
    """Random sums of the columns that suffer least from rounding, by which `evaluate` knows a row again."""
    filled = np.nan_to_num(rows)
    spread = np.subtract(*np.percentile(filled, [90, 10], axis=0))
    chosen = np.argsort(-spread, kind="stable")[: min(SKETCHED, np.count_nonzero(spread))]
    sketch = np.zeros((rows.shape[1], SUMS))
    sketch[chosen] = (
        np.random.default_rng(0).normal(size=(len(chosen), SUMS)) / spread[chosen, None] / len(chosen) ** 0.5
    )
    sums = np.unique(filled @ sketch, axis=0)
    if len(chosen) < 3 or len(sums) < MIN_DISTINCT * len(rows):
        return sketch, sums[:0]
    # Well under the distance between different patients.
    tolerance = min(MAX_ROUNDING, np.percentile(KDTree(sums).query(sums, [2])[0], 1) / 3)
    return sketch / tolerance, sums / tolerance


def _preparation(scaler: Any, imputer: Any, used: Index) -> tuple[Index, list[Step]]:
    """Only for the columns on which the used ones depend."""
    needed, chain = set(used.tolist()), list[Any]()
    for link in reversed(getattr(imputer, "imputation_sequence_", [])):
        if link.feat_idx in needed:
            chain.insert(0, link)
            needed.update(link.neighbor_feat_idx.tolist())
    inputs = np.array(sorted(needed))
    medians = np.nan_to_num(getattr(imputer, "initial_imputer_", imputer).statistics_[inputs])
    fill = Step.of("fill", values=medians)
    if chain:
        fill = Step.of(
            "chained_fill",
            start=medians,
            targets=inputs.searchsorted([link.feat_idx for link in chain]),
            sources=inputs.searchsorted([link.neighbor_feat_idx for link in chain]),
            weights=[link.estimator.coef_ for link in chain],
            biases=[link.estimator.intercept_ for link in chain],
            limit=MICE_LIMIT,
        )
    scale = Step.of("standardise", mean=scaler.mean_[inputs], scale=scaler.scale_[inputs])
    return inputs, [scale, fill, Step.of("pick", columns=inputs.searchsorted(used))]


def _projection(projection: Projection) -> list[Step]:
    inner = projection.projector_
    if projection.method == "tsne":
        steps = [
            Step.of(
                "median_of_nearest", points=inner.points, values=inner.places, count=inner.index.n_neighbors
            )
        ]
    elif projection.method == "kernel_pca":
        kernel = Step.of("rbf", points=inner.X_fit_, gamma=inner.gamma_)
        weights = inner.eigenvectors_ / np.sqrt(inner.eigenvalues_)
        bias = inner.transform(inner.X_fit_[:1]) - run([kernel], inner.X_fit_[:1]) @ weights
        steps = [kernel, Step.of("linear", weights=weights, bias=bias)]
    else:
        steps = [_probed(inner.transform, projection.n_features_in_)]
    return [*steps, Step.of("standardise", mean=projection.scaler_.mean_, scale=projection.scaler_.scale_)]


def _classifier(name: str, fitted: Any, example: Matrix) -> list[Step]:
    count = len(fitted.classes_)
    match name:
        case "knn":
            # The rows after resampling are kept nowhere else.
            votes = np.eye(count)[fitted._y]
            return [Step.of("mean_of_nearest", points=fitted._fit_X, values=votes, count=fitted.n_neighbors)]
        case "tree" | "forest":
            return tree_steps(name, fitted, example)
        case "adaboost" | "xgboost" | "lightgbm":
            steps = tree_steps(name, fitted, example)
        case "logistic" | "lasso" | "lda":
            steps = [_probed(fitted.decision_function, example.shape[1])]
        case "naive_bayes":
            bias = np.log(fitted.class_prior_) - np.log(fitted.var_).sum(axis=1) / 2
            gaussians = Step.of("gaussians", means=fitted.theta_, variances=fitted.var_)
            steps = [gaussians, Step.of("linear", weights=np.eye(count), bias=bias)]
        case "mlp":
            layers = zip(fitted.coefs_, fitted.intercepts_, strict=True)
            steps = [
                each for w, b in layers for each in (Step.of("linear", weights=w, bias=b), Step.of("relu"))
            ][:-1]
        case _:
            steps = _machines(fitted.machines_.estimators_)
    if run(steps, example).shape[1] == 1:  # the log odds of the second class
        steps.append(Step.of("linear", weights=[[0.0, 1.0]], bias=0.0))
    return [*steps, Step.of("softmax")]


def _machines(machines: Sequence[Any]) -> list[Step]:
    points = np.concatenate([each.support_vectors_ for each in machines])
    weights = block_diag(*(each.dual_coef_.T for each in machines))
    return [
        Step.of("rbf", points=points, gamma=machines[0]._gamma),
        Step.of("linear", weights=weights, bias=[each.intercept_[0] for each in machines]),
    ]


def _probed(function: Callable[[Matrix], Matrix], width: int) -> Step:
    """Any affine function is known from its values at the origin and at the unit vectors."""
    values = function(np.eye(width + 1, width)).reshape(width + 1, -1)
    return Step.of("linear", weights=values[:-1] - values[-1], bias=values[-1])
