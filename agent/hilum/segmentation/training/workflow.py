"""Whole jobs, from a data folder to weights or to scores."""

import json
import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from hilum.segmentation.training.cases import FOLDS, Case, LobeCase, pack, unpack
from hilum.segmentation.training.evaluation import Report, evaluate
from hilum.segmentation.training.recipe import Recipe, Run
from hilum.segmentation.training.sources import fingerprint, read_cases

log = logging.getLogger(__name__)


def train_segmenter(data: Path, out: Path, recipe: Recipe, device: str = "auto") -> None:
    """Write weights for `Segmenter(weights=out)`."""
    Run(*load_cases(data, out), out, recipe, device).train_segmenter()


def train_denoiser(data: Path, out: Path, recipe: Recipe, device: str = "auto") -> None:
    """Write weights for `Denoiser(weights=out)`."""
    Run(*load_cases(data, out), out, recipe, device).train_denoiser()


def cross_validate(data: Path, out: Path, recipe: Recipe, device: str = "auto") -> Report:
    """Train each fold into `out/fold*`, and write its left-out patients' scores to `out/scores.json`."""
    scans, shapes = load_cases(data, out)
    if len({case.fold for case in scans if case.expert_slices}) < 2:
        raise ValueError("Cross-validation needs a lungs.nii.gz of patients in at least two folds")
    for fold in range(FOLDS):
        Run(scans, shapes, out / f"fold{fold}", replace(recipe, fold=fold), device).train_segmenter()
    report = {"recipe": asdict(recipe)} | evaluate(scans, shapes, out, device)
    (out / "scores.json").write_text(json.dumps(report, indent=1) + "\n")
    return report


def load_cases(data: Path, out: Path) -> tuple[list[Case], list[LobeCase]]:
    """A folder is packed into `out`, which is quicker to read again. That file may be `data`."""
    if data.is_file():
        return unpack(data)
    if not any(data.rglob("ct.nii.gz")):
        raise ValueError(f"{data} holds no case: a case is a folder with a ct.nii.gz")
    path, stamp, now = out / "cases.npz", out / "cases.sha256", fingerprint(data)
    if not (path.exists() and stamp.exists() and stamp.read_text() == now):
        if any(out.rglob("*.checkpoint")):
            raise ValueError(f"{out} holds a run on other data than {data} has now: choose another folder")
        pack(read_cases(data), path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
        stamp.write_text(now)
    scans, shapes = unpack(path)
    kinds = Counter(case.kind for case in scans)
    log.info("Scans by kind: %s. Lobe masks: %d.", dict(kinds), len(shapes))
    return scans, shapes
