"""What a model predicts, and the yes-or-no questions by which it is judged."""

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from hilum.bundles.steps import Index, Matrix
from hilum.sheets.numbers import number_of

type Kind = Literal["binary", "multiclass", "ordinal"]


class Target(BaseModel):
    """Of two classes the second is positive. `members` are the label's values that make up each class."""

    model_config = ConfigDict(frozen=True)

    column: str
    kind: Kind
    classes: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]

    @cached_property
    def endpoints(self) -> NDArray[np.bool_]:
        """For each operating point, which classes count as positive."""
        count = len(self.classes)
        return np.eye(count, dtype=bool) if self.kind == "multiclass" else ~np.tri(count, dtype=bool)[:-1]

    @property
    def titles(self) -> list[str]:
        """The classes, with the label's name before those that say nothing alone, such as 1 or yes."""
        bare = all(number_of(keys[0], {"."}) is not None for keys in self.members)
        return [f"{self.column} = {name}" if bare else name for name in self.classes]

    @property
    def endpoint_names(self) -> list[str]:
        if self.kind == "multiclass":
            return [f"{name} against the rest" for name in self.titles]
        if self.kind == "binary":
            return [f"{self.titles[1]} against {self.classes[0]}"]
        return [f"{name} or higher" for name in self.titles[1:]]

    def truths(self, y: Index) -> NDArray[np.bool_]:
        return self.endpoints.T[y]

    def scores(self, probabilities: Matrix) -> Matrix:
        return probabilities @ self.endpoints.T

    def decide(self, probabilities: Matrix, thresholds: Matrix) -> Index:
        """Of two classes, by the threshold. Else the likeliest class, or the median grade.

        The threshold of a rare grade is so low that it would give that grade to many.
        """
        if self.kind == "multiclass":
            return probabilities.argmax(axis=1)
        return np.asarray(
            (self.scores(probabilities) >= (thresholds if self.kind == "binary" else 0.5)).sum(axis=1)
        )
