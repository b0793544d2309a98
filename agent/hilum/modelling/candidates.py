"""A candidate pipeline, and fitting many at once with the steps that they have in common fitted once."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sklearn
from imblearn.pipeline import Pipeline
from sklearn.feature_selection import SelectKBest

from hilum.bundles.steps import Index, Matrix
from hilum.modelling.classifiers import Settings, build_classifier
from hilum.modelling.preparation import preparation_steps
from hilum.modelling.projections import PROJECTIONS, Projection
from hilum.modelling.rankings import rankings
from hilum.modelling.recipe import Recipe
from hilum.modelling.samplers import build_sampler


class Method(NamedTuple):
    """What the studies count as one model."""

    features: str
    selector: str
    sampler: str
    classifier: str


class Candidate(NamedTuple):
    method: Method
    k: int | None
    ratio: float | None
    settings: Settings

    def __str__(self) -> str:
        features, selector, sampler, classifier = self.method
        settings = ", ".join(f"{name} {value}" for name, value in self.settings)
        parts = (
            f"{features} features",
            selector != "none" and selector + (f" ({self.k})" if self.k else ""),
            sampler != "none" and sampler + (f" ({self.ratio})" if self.ratio else ""),
            classifier + (f" ({settings})" if settings else ""),
        )
        return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Builder:
    recipe: Recipe
    seed: int

    def pipeline(self, candidate: Candidate, y: Index) -> Pipeline:
        """Unfitted, for training rows with these labels."""
        return Pipeline(
            [
                *preparation_steps(self.recipe.prepare, self.seed),
                ("select", self._selector(candidate)),
                ("resample", self._sampler(candidate, y)),
                ("classify", build_classifier(candidate.method.classifier, candidate.settings, self.seed)),
            ]
        )

    def predict(
        self, candidates: Sequence[Candidate], x: Matrix, y: Index, columns: Index, train: Index, test: Index
    ) -> dict[Candidate, Matrix | str]:
        """What each one's pipeline would give for the test rows, or why it failed. They share a selector."""
        answers: dict[Candidate, Matrix | str] = {}

        @contextmanager
        def attempt(affected: Sequence[Candidate]) -> Iterator[None]:
            try:
                yield
            except (ValueError, RuntimeError, ArithmeticError, ImportError) as error:
                answers.update(dict.fromkeys(affected, str(error).partition("\n")[0][:200]))

        with quietly(), attempt(candidates):
            preparation = Pipeline(preparation_steps(self.recipe.prepare, self.seed))
            labels = y[train]
            prepared = preparation.fit_transform(x[np.ix_(train, columns)], labels)
            unseen = preparation.transform(x[np.ix_(test, columns)])
            selector = None
            for same_count in grouped(candidates, lambda each: each.k):
                with attempt(same_count):
                    if isinstance(selector, SelectKBest):
                        selector.set_params(k=same_count[0].k)
                    elif fresh := self._selector(same_count[0]):
                        selector = fresh.fit(prepared, labels)
                    known, asked = (
                        selector.transform(each) if selector else each for each in (prepared, unseen)
                    )
                    for same_rows in grouped(same_count, lambda each: (each.method.sampler, each.ratio)):
                        with attempt(same_rows):
                            sampler = self._sampler(same_rows[0], labels)
                            rows = sampler.fit_resample(known, labels) if sampler else (known, labels)
                            if len(np.unique(rows[1])) <= labels.max():
                                raise ValueError("Resampling removed a whole class.")
                            for each in same_rows:
                                with attempt([each]):
                                    answers[each] = self._classify(each, rows[0], rows[1], asked)
        return answers

    def _classify(self, candidate: Candidate, x: Matrix, y: Index, asked: Matrix) -> Matrix:
        classifier = build_classifier(candidate.method.classifier, candidate.settings, self.seed)
        probabilities: Matrix = classifier.fit(x, y).predict_proba(asked).astype(np.float64)
        if not np.isfinite(probabilities).all():
            raise ValueError("Its probabilities are not numbers.")
        return probabilities

    def _selector(self, candidate: Candidate) -> Any:
        name = candidate.method.selector
        if name in PROJECTIONS:
            return Projection(name, candidate.k or 2, self.seed)
        ranking = rankings(self.seed, self.recipe.search.forest_rankings).get(name)
        return ranking and SelectKBest(ranking, k=candidate.k)

    def _sampler(self, candidate: Candidate, y: Index) -> Any:
        name = candidate.method.sampler
        return None if name == "none" else build_sampler(name, candidate.ratio, y, self.seed)


@contextmanager
def quietly() -> Iterator[None]:
    """An optimiser that stops early is judged by its score. Input is checked once, not in every small fit."""
    with (
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        yield


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
