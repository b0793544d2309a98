"""`hilum train-segmenter`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum import about
from hilum.cli.common import Device, explained, fail


def train_segmenter(
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help="A folder of cases, each a folder with ct.nii.gz and masks."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the weights and the checkpoints.")],
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Start from the shipped weights.")] = False,
    start: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Fine-tune these weights instead.")
    ] = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Train four folds, and score their left-out patients.")
    ] = False,
    denoiser: Annotated[bool, typer.Option("--denoiser", help="Train the denoiser instead.")] = False,
    length: Annotated[float, typer.Option(help="Multiplies the number of steps.")] = 1.0,
    batch: Annotated[float, typer.Option(help="Multiplies the batch sizes.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Seeds every random choice.")] = 0,
    device: Device = None,
) -> None:
    """Train or fine-tune the segmenter. Repeat the command to go on after an interruption."""
    import logging

    from hilum.segmentation.networks import WEIGHTS
    from hilum.segmentation.training import workflow
    from hilum.segmentation.training.recipe import Recipe

    if denoiser and cross_validate:
        fail(
            "--cross-validate scores the segmenter. benchmarks/segmentation_denoising.py scores the denoiser."
        )
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    start = start or (WEIGHTS if fine_tune else None)
    with explained(ValueError):
        recipe = Recipe(seed=seed, length=length, batch=batch, start=str(start.resolve()) if start else None)
        job = data, out, recipe, device or "auto"
        if cross_validate:
            for name, score in workflow.cross_validate(*job)["summary"].items():
                print("{:<44}{value:8.3f} ({low:.3f} to {high:.3f}), n = {n}".format(name, **score))
        elif denoiser:
            workflow.train_denoiser(*job)
        else:
            workflow.train_segmenter(*job)
    print(f"The results are in {out}.")
    if start and cross_validate:
        print("These scores hold only for patients whom the starting weights never saw.")
    if start == WEIGHTS:
        print(f"{about.WEIGHTS_LICENCE} So is whatever was fine-tuned from them.")
