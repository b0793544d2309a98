"""The stages that lead from cases to weight files."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from hilum.segmentation.compute import choose_device
from hilum.segmentation.networks import UNet, weight_file
from hilum.segmentation.training.cases import FOLDS, UNKNOWN, Case, LobeCase
from hilum.segmentation.training.fitting import fit
from hilum.segmentation.training.low_dose import DenoiserTask
from hilum.segmentation.training.self_labelling import self_label
from hilum.segmentation.training.tasks import LobeTask, SliceTask, SurveyTask, Task

# Dimensions, inputs, outputs and widths.
ARCHITECTURES = {
    "slices": (2, 3, 4, (32, 48, 80, 128, 160)),
    "survey": (2, 3, 5, (16, 32, 48, 64, 96)),
    "lobes": (3, 5, 5, (16, 32, 64, 96)),
    "denoiser": (2, 2, 1, (16, 32, 48, 48)),
}
# Steps and batch size. The teacher is the slice network before it has seen its own labels.
SCHEDULE = {
    "teacher": (1200, 8),
    "slices": (3000, 8),
    "survey": (3000, 16),
    "lobes": (400, 4),
    "denoiser": (6000, 16),
}
RATE, FINE_TUNING_RATE = 2e-3, 1e-3


@dataclass(frozen=True)
class Recipe:
    fold: int | None = None  # the patients to leave out
    seed: int = 0
    length: float = 1.0  # multiplies the steps of every stage
    batch: float = 1.0  # multiplies every batch size
    start: str | None = None  # a folder of weights to fine-tune

    def __post_init__(self) -> None:
        if self.fold is not None and not 0 <= self.fold < FOLDS:
            raise ValueError(f"The fold must be from 0 to {FOLDS - 1}, not {self.fold}")
        if not (0 < self.length < math.inf and 0 < self.batch < math.inf):
            raise ValueError("The length and the batch must be positive")


class Run:
    """Trains one recipe into one folder. Each step goes on from where an interruption left it."""

    def __init__(
        self, scans: Sequence[Case], shapes: Sequence[LobeCase], out: Path, recipe: Recipe, device: str
    ) -> None:
        self._device, self._out, self._recipe = choose_device(device), out, recipe
        self._scans = [case for case in scans if recipe.fold is None or case.fold != recipe.fold]
        self._shapes = [case for case in shapes if case.fold != recipe.fold]
        _claim(out, recipe)

    def train_segmenter(self) -> None:
        if all((case.sides == UNKNOWN).all() for case in self._scans):
            raise ValueError("No scan to train on has a lungs.nii.gz")
        if not (self._shapes or self._recipe.start):
            raise ValueError(
                "No case to train on has a lobes.nii.gz. Add some, or fine-tune existing weights"
            )
        teacher = self.train_teacher()
        labelled = [self_label(teacher, case) for case in self._scans]
        self._fit("slices", teacher, SliceTask(labelled, self._device))
        self._fit("survey", self._begin("survey"), SurveyTask(labelled, self._device))
        self.train_lobes()

    def train_teacher(self) -> UNet:
        net = self._begin("slices")
        if not self._recipe.start:
            self._fit("teacher", net, SliceTask(self._scans, self._device))
        return net

    def train_lobes(self) -> None:
        if self._shapes:
            self._fit("lobes", self._begin("lobes"), LobeTask(self._shapes, self._device))
        else:
            self._begin("lobes").save(weight_file(self._out, "lobes"))

    def train_denoiser(self) -> None:
        self._fit("denoiser", self._begin("denoiser"), DenoiserTask(self._scans, self._device))

    def _begin(self, name: str) -> UNet:
        torch.manual_seed(self._recipe.seed)
        start = self._recipe.start
        net = UNet.load(weight_file(Path(start), name)) if start else UNet(*ARCHITECTURES[name])
        return net.place(self._device)

    def _fit(self, stage: str, net: UNet, task: Task) -> None:
        recipe, (steps, size) = self._recipe, SCHEDULE[stage]
        fit(
            net,
            task,
            steps=math.ceil(steps * recipe.length),
            batch_size=max(2, round(size * recipe.batch)),
            rate=FINE_TUNING_RATE if recipe.start else RATE,
            seed=len(SCHEDULE) * recipe.seed + list(SCHEDULE).index(stage),
            checkpoint=self._out / f"{stage}.checkpoint",
        )
        if stage in ARCHITECTURES:
            net.save(weight_file(self._out, stage))


def recipe_of(folder: Path) -> Recipe:
    return Recipe(**json.loads((folder / "recipe.json").read_text()))


def _claim(out: Path, recipe: Recipe) -> None:
    """Checkpoints of another recipe may have seen the patients that this one leaves out."""
    if not any(out.glob("*.checkpoint")):
        out.mkdir(parents=True, exist_ok=True)
        (out / "recipe.json").write_text(json.dumps(asdict(recipe)) + "\n")
    elif recipe_of(out) != recipe:
        raise ValueError(f"{out} holds a run of another recipe, so choose another folder: {recipe_of(out)}")
