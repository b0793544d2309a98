"""Testing the whole search on patients that it did not see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from hilum.bundles.model import Model
from hilum.bundles.steps import Index, run
from hilum.modelling import splits
from hilum.modelling.candidates import Builder, Candidate, Method, grouped
from hilum.modelling.dataset import Dataset
from hilum.modelling.freezing import freeze
from hilum.modelling.metrics import Predictions
from hilum.modelling.search import MIN_PATIENTS, Progress, Search


@dataclass(frozen=True, eq=False)
class Trial:
    """One search on training rows, and its answers for the test rows by the bundle's own steps."""

    split: splits.Split
    search: Search
    model: Model
    predictions: Predictions
    abstentions: int
    leaders: dict[str, Predictions]  # of the best candidate for each set of features
    rivals: dict[Method, Predictions]


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    rows: Index
    predictions: Predictions | None = None
    leaders: dict[str, Predictions] = field(default_factory=dict)
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Validation:
    data: Dataset
    sets: dict[str, Index]
    builder: Builder
    jobs: int
    progress: Progress | None

    def search(self, title: str, rows: Index) -> Search:
        data, progress = self.data, self.progress
        titled = progress and (lambda stage, *counts: progress(f"{title}: {stage.lower()}", *counts))
        return Search(
            self.builder,
            data.x[rows],
            data.y[rows],
            data.patients[rows],
            data.target,
            self.sets,
            self.jobs,
            titled,
        )

    def trials(self) -> list[Trial]:
        data, plan, seed = self.data, self.builder.recipe.validation, self.builder.seed
        if plan.folds:
            parts = splits.folds(data.y, data.patients, plan.folds, 1, seed)
            titles = [f"Fold {number} of {len(parts)}" for number in range(1, len(parts) + 1)]
        else:
            parts, titles = [splits.hold_out(data.y, data.patients, plan.test_share, seed)], ["Hold-out"]
        return [self._trial(*each, lambda search: search.ranked) for each in zip(titles, parts, strict=True)]

    def sites(self) -> Iterator[Site]:
        data = self.data
        for name, split in splits.by_site(data.sites, data.patients) if data.sites is not None else ():
            rows = split.train
            if (
                splits.fewest_patients(data.y[rows], data.patients[rows], len(data.target.classes))
                < MIN_PATIENTS
            ):
                remark = f"Not tested: the other sites have fewer than {MIN_PATIENTS} patients of some class"
                yield Site(name, split.test, remark=remark)
            else:
                trial = self._trial(f"Without {name}", split, leaders_of)
                yield Site(name, split.test, trial.predictions, trial.leaders, str(trial.search.winner))

    def _trial(
        self, title: str, split: splits.Split, rivals_of: Callable[[Search], Sequence[Candidate]]
    ) -> Trial:
        data, search = self.data, self.search(title, split.train)
        model = freeze(search, data.names)
        rows = data.values(model.inputs)[split.test]
        predictions = Predictions.of(data.target, split.test, model.probabilities(rows), model.thresholds)
        rivals = {search.winner.method: predictions}
        others = [each for each in rivals_of(search) if each != search.winner]
        for each, probabilities in search.refit_and_predict(others, data.x[split.test]).items():
            steps, thresholds = search.calibration(each)
            rivals[each.method] = Predictions.of(
                data.target, split.test, run(steps, probabilities), thresholds
            )
        leaders = {
            each.method.features: rivals[each.method] for each in leaders_of(search) if each.method in rivals
        }
        abstentions = sum(map(bool, model.objections(rows)))
        return Trial(split, search, model, predictions, abstentions, leaders, rivals)


def leaders_of(search: Search) -> list[Candidate]:
    return [group[0] for group in grouped(search.ranked, lambda each: each.method.features)]


def pooled[Key](parts: Sequence[dict[Key, Predictions]]) -> dict[Key, Predictions]:
    """Those that every trial has."""
    return {
        key: Predictions.pooled([part[key] for part in parts])
        for key in parts[0]
        if all(key in part for part in parts)
    }
