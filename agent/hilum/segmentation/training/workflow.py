"""Whole jobs, from a data folder to weights or to scores."""

from dataclasses import replace
from pathlib import Path

from hilum.segmentation.training.cases import FOLDS, pack
from hilum.segmentation.training.evaluation import Report, evaluate
from hilum.segmentation.training.recipe import Recipe, train


def train_segmenter(data: Path, out: Path, recipe: Recipe | None = None, device: str = "auto") -> None:
    """Train on a data folder or a packed file, for `Segmenter(weights=out)`. Resumable."""
    train(packed(data, out), out, recipe or Recipe(), device)


def cross_validate(data: Path, out: Path, recipe: Recipe, device: str = "auto") -> Report:
    cases = packed(data, out)
    for fold in range(FOLDS):
        train(cases, out / f"fold{fold}", replace(recipe, fold=fold), device)
    return evaluate(cases, out, device)


def packed(data: Path, out: Path) -> Path:
    """`data` itself if it is a packed file. A folder is packed into `out`, once."""
    if data.is_file():
        return data
    if not any(data.glob("*/*/ct.nii.gz")):
        raise ValueError(f"{data} holds no <set>/<case>/ct.nii.gz")
    path = out / "cases.npz"
    if not path.exists():
        # Imported here so that a machine which only trains needs no image readers.
        from hilum.segmentation.training.sources import read_cases

        pack(read_cases(data), path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    return path
