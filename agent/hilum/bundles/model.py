"""A fitted, calibrated model, with what it knows of its training data."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from hilum.bundles.steps import Matrix, Step, run
from hilum.bundles.target import Target

# Distances beyond a feature's training range, in widths of that range.
OUTSIDE, FAR_OUTSIDE = 0.25, 3.0
MAX_SHARE_OUTSIDE = 0.2
MAX_SHARE_MISSING = 0.5


@dataclass(frozen=True, eq=False)
class Model:
    """`preparation` turns a row of `inputs` into `features`, scaled and complete. `steps` do the rest.

    The inputs are the features, and any other columns that help to impute them.
    """

    target: Target
    inputs: tuple[str, ...]
    features: tuple[str, ...]
    preparation: tuple[Step, ...]
    steps: tuple[Step, ...]
    thresholds: Matrix  # one for each endpoint
    ranges: Matrix  # the lowest and the highest training value of each feature
    background: Matrix  # prepared features, each row the mean of several training patients
    sketch: Matrix  # takes inputs to a few sums, in units of what rounding may change
    seen: Matrix  # those of the training rows, if they tell patients apart

    def prepare(self, rows: Matrix) -> Matrix:
        return run(self.preparation, rows)

    def probabilities(self, rows: Matrix) -> Matrix:
        return run(self.steps, self.prepare(rows))

    def was_trained_on(self, rows: Matrix) -> np.typing.NDArray[np.bool_]:
        return np.asarray(KDTree(self.seen).query(np.nan_to_num(rows) @ self.sketch)[0] < 1)

    def feature_values(self, rows: Matrix) -> Matrix:
        places = {name: place for place, name in enumerate(self.inputs)}
        return rows[:, [places[name] for name in self.features]]

    def objections(self, rows: Matrix) -> list[str | None]:
        """For each row, why the model should abstain. These limits are rules."""
        values, (low, high) = self.feature_values(rows), self.ranges
        beyond = np.nan_to_num(np.maximum(low - values, values - high) / (high - low))
        return [self._objection(*each) for each in zip(values, beyond, strict=True)]

    def _objection(self, values: Matrix, beyond: Matrix) -> str | None:
        count, missing, outside = len(values), np.isnan(values).sum(), (beyond > OUTSIDE).sum()
        if missing > MAX_SHARE_MISSING * count:
            return f"{missing} of its {count} features are missing."
        worst = int(beyond.argmax())
        if beyond[worst] > FAR_OUTSIDE or outside > max(1, MAX_SHARE_OUTSIDE * count):
            low, high = self.ranges[:, worst]
            return (
                f"The case lies far outside the training data, in {outside} of {count} features. "
                f"{self.features[worst]} is {values[worst]:.4g}, and was {low:.4g} to {high:.4g} in training."
            )
        return None
