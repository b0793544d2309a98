"""Calibration and thresholds, from a model's out-of-fold answers on its training rows."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import roc_curve

from hilum.bundles.steps import Index, Matrix, Step, run
from hilum.bundles.target import Target

OFFSET = 1e-3  # keeps a tree's exact 0 from ruling the fit
MIN_SLOPE = 0.01  # calibration never reverses a ranking


def calibrate(target: Target, y: Index, probabilities: Matrix) -> tuple[tuple[Step, ...], Matrix]:
    """The steps that calibrate, and for each endpoint the threshold with the highest Youden index.

    One slope for all log probabilities, and an intercept for each class: with two, Platt's method.
    """
    count = len(target.classes)
    logs = np.log(probabilities + OFFSET)
    wanted = np.eye(count)[y]
    doubt = 1 / (
        np.bincount(y, minlength=count)[y, None] + 2
    )  # Platt's prior, for classes that never overlap
    wanted = wanted * (1 - doubt) + (1 - wanted) * doubt / (count - 1)

    def loss(values: Matrix) -> tuple[float, Matrix]:
        fitted = log_softmax(values[0] * logs + values[1:], axis=1)
        errors = (np.exp(fitted) - wanted) / len(y)
        return -(wanted * fitted).sum() / len(y), np.r_[(errors * logs).sum(), errors.sum(axis=0)]

    bounds = [(MIN_SLOPE, None)] + [(None, None)] * count
    slope, *bias = minimize(loss, np.r_[1, np.zeros(count)], jac=True, bounds=bounds).x
    steps = (
        Step.of("log", offset=OFFSET),
        Step.of("linear", weights=slope * np.eye(count), bias=bias),
        Step.of("softmax"),
    )
    scores = target.scores(run(steps, probabilities))
    return steps, np.array(list(map(_youden, target.truths(y).T, scores.T, strict=True)))


def _youden(truth: np.typing.NDArray[np.bool_], score: Matrix) -> float:
    """Halfway to the next lower score, so that rounding cannot change a call."""
    false, true, limits = roc_curve(truth, score, drop_intermediate=False)
    best = 1 + int((true - false)[1:].argmax())
    return float(limits[best] + (limits[best + 1] if best + 1 < len(limits) else 0)) / 2
