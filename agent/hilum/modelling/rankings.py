"""Scores by which `SelectKBest` keeps features. None depends on the count, so one fit serves every count."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression, RidgeClassifier, lars_path
from sklearn.svm import LinearSVC

from hilum.bundles.steps import Index, Matrix

RELIEF_NEIGHBOURS, RELIEF_PATIENTS = 10, 1000
RFE_STEP = 0.1
LASSO_STEPS = 100
TREES_PER_RANKING = 5

type Ranking = Callable[[Matrix, Index], Matrix]


def anova(x: Matrix, y: Index) -> Matrix:
    return _defined(f_classif(x, y)[0])


def kruskal(x: Matrix, y: Index) -> Matrix:
    return _defined(stats.kruskal(*(x[y == each] for each in np.unique(y))).statistic)


def z_test(x: Matrix, y: Index) -> Matrix:
    """The largest |z| of one class against the rest, each with its own variance."""
    tests = [stats.ttest_ind(x[y == each], x[y != each], equal_var=False) for each in np.unique(y)]
    return _defined(np.abs([test.statistic for test in tests]).max(axis=0))


def rfe(x: Matrix, y: Index) -> Matrix:
    """The order in which logistic regression gives features up, a tenth of those left at a time."""
    left, scores = np.arange(x.shape[1]), np.zeros(x.shape[1])
    while len(left):
        order = left[_weights(LogisticRegression().fit(x[:, left], y).coef_).argsort()]
        dropped, left = np.split(order, [max(1, int(RFE_STEP * len(order)))])
        scores[dropped] = x.shape[1] - len(order) + np.arange(len(dropped))
    return scores


def relief(x: Matrix, y: Index, seed: int = 0) -> Matrix:
    """ReliefF: how much further a feature lies from the nearest patients of other classes than of its own."""
    x = x / np.ptp(x, axis=0)
    anchors = np.random.default_rng(seed).permutation(len(x))[:RELIEF_PATIENTS]
    distances = cdist(x[anchors], x, "cityblock")
    distances[np.arange(len(anchors)), anchors] = np.inf
    shares, scores = np.bincount(y) / len(y), np.zeros(x.shape[1])
    for each in np.unique(y):
        members = np.flatnonzero(y == each)
        count = max(1, min(RELIEF_NEIGHBOURS, len(members) - 1))
        weights = np.where(y[anchors] == each, -1, shares[each] / (1 - shares[y[anchors]]))
        for neighbours in members[distances[:, members].argsort(axis=1)[:, :count]].T:
            scores += weights @ np.abs(x[anchors] - x[neighbours]) / count
    return scores / len(anchors)


def l1(x: Matrix, y: Index, seed: int = 0) -> Matrix:
    """The weights of a linear SVM with an L1 penalty."""
    machine = LinearSVC(penalty="l1", C=0.1, tol=1e-2, random_state=seed).fit(x, y)
    return _then_anova(_weights(machine.coef_), x, y)


def lasso(x: Matrix, y: Index) -> Matrix:
    """The strongest penalty at which least squares keeps the feature, for any class."""
    centred, scores = x - x.mean(axis=0), np.zeros(x.shape[1])
    classes = np.unique(y)
    for each in classes[len(classes) == 2 :]:
        penalties, _, path = lars_path(
            centred, (y == each) - np.mean(y == each), max_iter=LASSO_STEPS, method="lasso"
        )
        scores = np.maximum(scores, ((path[:, 1:] != 0) * penalties[:-1]).max(axis=1, initial=0))
    return _then_anova(scores, x, y)


def ridge(x: Matrix, y: Index) -> Matrix:
    return _weights(RidgeClassifier(alpha=0.1 * len(x)).fit(x, y).coef_)


def forest(x: Matrix, y: Index, seed: int = 0, repeats: int = 100) -> Matrix:
    """The mean importance in `repeats` small forests, which is that in one large one."""
    trees = RandomForestClassifier(TREES_PER_RANKING * repeats, min_samples_leaf=3, random_state=seed)
    return np.asarray(trees.fit(x, y).feature_importances_)


def rankings(seed: int, forests: int) -> dict[str, Ranking]:
    seeded = {each.__name__: partial(each, seed=seed) for each in (relief, l1)}
    plain = {each.__name__: each for each in (anova, kruskal, z_test, rfe, lasso, ridge)}
    return {**plain, **seeded, "forest": partial(forest, seed=seed, repeats=forests)}


def _weights(coefficients: Matrix) -> Matrix:
    return np.asarray(np.abs(np.atleast_2d(coefficients)).sum(axis=0))


def _then_anova(scores: Matrix, x: Matrix, y: Index) -> Matrix:
    """Features that a sparse model leaves out follow in the order of their F."""
    return np.where(scores > 0, scores, -1 / (1 + anova(x, y)))


def _defined(scores: Matrix) -> Matrix:
    return np.nan_to_num(scores)
