"""The stages that lead from packed cases to the three weight files."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from hilum.segmentation.compute import choose_device
from hilum.segmentation.networks import UNet, weight_file
from hilum.segmentation.training.cases import FOLDS, unpack
from hilum.segmentation.training.fitting import fit
from hilum.segmentation.training.self_labelling import self_label
from hilum.segmentation.training.tasks import LobeTask, SliceTask, SurveyTask, Task

# Dimensions, inputs, outputs and widths.
ARCHITECTURES = {
    "slices": (2, 3, 4, (32, 64, 96, 160, 192)),
    "survey": (2, 3, 5, (16, 32, 48, 64, 96)),
    "lobes": (3, 5, 5, (16, 32, 64, 96)),
}
# Steps and batch size. The teacher is the slice network before it has seen its own labels.
SCHEDULE = {"teacher": (1500, 48), "slices": (9000, 48), "survey": (3000, 96), "lobes": (2000, 8)}


@dataclass(frozen=True)
class Recipe:
    """The defaults made the shipped weights."""

    fold: int | None = None  # the patients to leave out
    seed: int = 0
    length: float = 1.0  # multiplies the steps of every stage
    batch: float = 1.0  # multiplies every batch size
    start: str | None = None  # a folder of weights to fine-tune

    def __post_init__(self) -> None:
        if self.fold is not None and not 0 <= self.fold < FOLDS:
            raise ValueError(f"The fold must be from 0 to {FOLDS - 1}, not {self.fold}")
        if self.length <= 0 or self.batch <= 0:
            raise ValueError("The length and the batch must be positive")


def train(packed: Path, out: Path, recipe: Recipe, device: str = "auto") -> None:
    """Write weights for `Segmenter(weights=out)`. Run it again to go on after an interruption."""
    where = choose_device(device)
    scans, shapes = unpack(packed)
    if recipe.fold is not None:
        scans = [case for case in scans if case.fold != recipe.fold]
        shapes = [case for case in shapes if case.fold != recipe.fold]
    if not scans or not (shapes or recipe.start):
        raise ValueError(f"{packed} needs CT volumes, and lobe masks unless there are weights to start from")
    _claim(out, recipe)

    def begin(name: str) -> UNet:
        torch.manual_seed(recipe.seed)
        net = UNet.load(weight_file(Path(recipe.start), name)) if recipe.start else UNet(*ARCHITECTURES[name])
        return net.place(where)

    def run(stage: str, net: UNet, task: Task) -> UNet:
        steps, size = SCHEDULE[stage]
        seed = len(SCHEDULE) * recipe.seed + list(SCHEDULE).index(stage)
        size = max(2, round(size * recipe.batch))
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            fit(net, task, math.ceil(steps * recipe.length), size, seed, out / f"{stage}.checkpoint")
        return net

    net = run("teacher", begin("slices"), SliceTask(scans, where))
    net = run("slices", net, SliceTask([self_label(net, case) for case in scans], where))
    net.save(weight_file(out, "slices"))
    survey = run("survey", begin("survey"), SurveyTask([self_label(net, case) for case in scans], where))
    survey.save(weight_file(out, "survey"))
    lobes = run("lobes", begin("lobes"), LobeTask(shapes, where)) if shapes else begin("lobes")
    lobes.save(weight_file(out, "lobes"))


def recipe_of(folder: Path) -> Recipe:
    return Recipe(**json.loads((folder / "recipe.json").read_text()))


def _claim(out: Path, recipe: Recipe) -> None:
    """Checkpoints of another recipe may have seen the patients that this one leaves out."""
    if (out / "recipe.json").exists() and recipe_of(out) != recipe:
        raise ValueError(f"{out} holds a run of another recipe: {recipe_of(out)}")
    out.mkdir(parents=True, exist_ok=True)
    (out / "recipe.json").write_text(json.dumps(asdict(recipe)) + "\n")
