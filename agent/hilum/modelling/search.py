"""Choosing the winner by cross-validation. It is given the training rows, and never sees any other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from hilum.bundles.steps import Index, Matrix, Step
from hilum.bundles.target import Target
from hilum.modelling import recipe, splits
from hilum.modelling.calibration import calibrate
from hilum.modelling.candidates import Builder, Candidate, Method, grouped, quietly
from hilum.modelling.classifiers import settings_to_try
from hilum.modelling.metrics import mean_area
from hilum.modelling.samplers import ratios

FINALISTS = 2  # for each classifier and set of features
MIN_PATIENTS = 3  # in each class

type Progress = Callable[[str, int, int], object]


class Search:
    """Runs when it is made. `sets` has the columns of each set of features.

    1. Counts and classifiers' settings are tuned with the recipe's first sampler.
    2. Every other sampler and ratio is tried with those.
    3. If the folds are repeated, the other repeats judge the finalists.
    """

    def __init__(
        self,
        builder: Builder,
        x: Matrix,
        y: Index,
        patients: Index,
        target: Target,
        sets: Mapping[str, Index],
        jobs: int = -1,
        progress: Progress | None = None,
    ) -> None:
        self.builder, self.x, self.y, self.target, self.sets = builder, x, y, target, sets
        self._plan, self._jobs, self._progress = builder.recipe.search, jobs, progress
        if splits.fewest_patients(y, patients, len(target.classes)) < MIN_PATIENTS:
            raise ValueError(f"A class has fewer than {MIN_PATIENTS} patients to train on.")
        every = splits.folds(y, patients, self._plan.folds, self._plan.repeats, builder.seed)
        self.folds = every[: len(every) // self._plan.repeats]
        self.scores: dict[Candidate, list[float]] = {}
        self.failures: dict[Method, str] = {}
        self._out_of_fold: dict[Candidate, Matrix] = {}
        self.tuned: dict[Method, Candidate] = {}

        samplers = {name: ratios(name, self._plan, y) for name in self._plan.samplers}
        self.idle_samplers = [name for name, useful in samplers.items() if not useful]
        first, *others = [name for name, useful in samplers.items() if useful] or ["none"]
        self._tune("Tuning", list(grid(self._plan, sets, first, samplers.get(first, [None]))))
        self._tune(
            "Resampling",
            [
                each._replace(method=each.method._replace(sampler=name), ratio=ratio)
                for each in self.tuned.values()
                for name in others
                for ratio in samplers[name]
            ],
        )
        if later := every[len(self.folds) :]:
            rivals = grouped(self.ranked, lambda each: (each.method.features, each.method.classifier))
            self._score("Repeats", [each for group in rivals for each in group[:FINALISTS]], later)
        self.tuned = {method: each for method, each in self.tuned.items() if each in self.scores}
        if not self.tuned:
            raise ValueError(f"No model could be fitted. {next(iter(self.failures.values()))}")
        self.winner = self.ranked[0]

    @property
    def ranked(self) -> list[Candidate]:
        """Each method's tuned candidate: the finalists first, and then by mean score."""
        return sorted(
            self.tuned.values(), key=lambda each: (-len(self.scores[each]), -np.mean(self.scores[each]))
        )

    @cached_property
    def pipeline(self) -> Any:
        """The winner, fitted on all the training rows."""
        with quietly():
            columns = self.sets[self.winner.method.features]
            return self.builder.pipeline(self.winner, self.y).fit(self.x[:, columns], self.y)

    def calibration(self, candidate: Candidate) -> tuple[tuple[Step, ...], Matrix]:
        return calibrate(self.target, self.y, self._out_of_fold[candidate])

    def refit_and_predict(self, candidates: Sequence[Candidate], rows: Matrix) -> dict[Candidate, Matrix]:
        """Uncalibrated, and without those that fail. Nothing is chosen after this."""
        both = np.concatenate([self.x, rows])
        split = splits.Split(*np.split(np.arange(len(both)), [len(self.x)]))
        answers = self._predict("Testing", candidates, [split], both)
        return {each: answer for _, each, answer in answers if not isinstance(answer, str)}

    def _tune(self, stage: str, candidates: Sequence[Candidate]) -> None:
        self._score(stage, candidates, self.folds)
        for group in grouped(filter(self.scores.__contains__, candidates), lambda each: each.method):
            scores = np.array([self.scores[each] for each in group])
            means = scores.mean(axis=1)
            best = means.argmax()
            slack = self._plan.one_deviation_rule * scores[best].std(ddof=1) / np.sqrt(len(self.folds))
            chosen = group[int(np.argmax(means >= means[best] - slack))]
            self.tuned[chosen.method] = chosen
            self.failures.pop(chosen.method, None)
        kept = set(self.tuned.values())
        self._out_of_fold = {each: answers for each, answers in self._out_of_fold.items() if each in kept}

    def _score(self, stage: str, candidates: Sequence[Candidate], folds: Sequence[splits.Split]) -> None:
        failed = set()
        for split, each, answer in self._predict(stage, candidates, folds, self.x):
            if isinstance(answer, str):
                failed.add(each)
                self.failures[each.method] = answer
                continue
            score = mean_area(self.target, self.y[split.test], answer, self._plan.metric)
            self.scores.setdefault(each, []).append(score)
            if folds is self.folds:
                shape = len(self.y), answer.shape[1]
                self._out_of_fold.setdefault(each, np.empty(shape))[split.test] = answer
        for each in failed:
            self.scores.pop(each, None)

    def _predict(
        self, stage: str, candidates: Sequence[Candidate], folds: Sequence[splits.Split], x: Matrix
    ) -> Iterable[tuple[splits.Split, Candidate, Matrix | str]]:
        tasks = [
            (split, group) for group in grouped(candidates, lambda each: each.method[:2]) for split in folds
        ]
        answers = Parallel(self._jobs, return_as="generator", batch_size=1)(
            delayed(self.builder.predict)(group, x, self.y, self.sets[group[0].method.features], *split)
            for split, group in tasks
        )
        for done, ((split, _), answer) in enumerate(zip(tasks, answers, strict=True), 1):
            if self._progress:
                self._progress(stage, done, len(tasks))
            yield from ((split, each, value) for each, value in answer.items())


def grid(
    plan: recipe.Search, sets: Mapping[str, Index], sampler: str, its_ratios: Sequence[float | None]
) -> Iterable[Candidate]:
    """From the simplest to the most flexible, within each method."""
    settings = {name: settings_to_try(name, plan) for name in plan.classifiers}
    for (features, columns), selector, classifier in product(sets.items(), plan.selectors, settings):
        counts = (
            [None] if selector in ("none", "tsne") else sorted({min(k, len(columns)) for k in plan.counts})
        )
        for each in product(counts, its_ratios, settings[classifier]):
            yield Candidate(Method(features, selector, sampler, classifier), *each)
