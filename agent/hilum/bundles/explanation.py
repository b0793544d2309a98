"""SHAP values of one case, estimated from random orders of its features."""

import numpy as np

from hilum.bundles.model import Model
from hilum.bundles.steps import Matrix, run

MAX_PLAYERS = 40  # the features that matter most alone; the others move as one, and share what they earn
ORDERS = 32


def shap_values(model: Model, prepared: Matrix) -> Matrix:
    """(feature, class). They add up to the case's probabilities minus the background's mean."""
    players = _players(model, prepared)
    count = int(players.max()) + 1
    pairs = max(1, ORDERS // 2 // len(model.background))
    starts = np.tile(model.background, (2 * pairs, 1))
    turns = np.random.default_rng(0).random((len(starts) // 2, count)).argsort(axis=1)
    turns = np.concatenate([turns, count - 1 - turns])  # each order and its reverse
    gains = np.zeros((count, len(model.target.classes)))
    for start, turn in zip(starts, turns, strict=True):
        joined = turn[players] < np.arange(count + 1)[:, None]
        gains += np.diff(run(model.steps, np.where(joined, prepared, start)), axis=0)[turn]
    return (gains / len(starts) / np.bincount(players)[:, None])[players]


def _players(model: Model, prepared: Matrix) -> np.typing.NDArray[np.int64]:
    count = len(prepared)
    if count <= MAX_PLAYERS:
        return np.arange(count)
    without = np.where(np.eye(count + 1, count, dtype=bool), model.background.mean(axis=0), prepared)
    answers = run(model.steps, without)
    effects = np.abs(answers[:-1] - answers[-1]).sum(axis=1)
    return np.minimum(np.argsort(-effects, kind="stable").argsort(), MAX_PLAYERS)
