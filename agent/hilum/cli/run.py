"""`hilum run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hilum import about
from hilum.cli.common import Device, Models, Segmenter, explained, fail, printable, progress_bar


def run(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="DICOM folders, zips or NIfTI files.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets one folder per series.")],
    every_series: Annotated[
        bool, typer.Option("--every-series", help="Analyse each suitable series, not only a study's best.")
    ] = False,
    device: Device = None,
    segmenter: Segmenter = None,
    models: Models = None,
) -> None:
    """Analyse files, with no server. Exits with 1 if a series failed, but not if one was declined."""
    from hilum.analysis.plugins import bundle_files
    from hilum.analysis.stopwatch import STAGES
    from hilum.bundles.folder import plugins_with_models
    from hilum.imaging.discovery import find_series, group_by_study
    from hilum.node.logs import configure_logging
    from hilum.reporting.batch import Batch
    from hilum.segmentation.registry import DEFAULT

    configure_logging()
    if models and not models.is_dir():
        fail(f"{models} is not a folder.")
    with explained(), progress_bar() as show:
        series = find_series(*inputs, skip=out)
        if not series:
            fail(f"There is no DICOM or NIfTI file in {', '.join(map(str, inputs))}.")
        studies = [[each] for each in series] if every_series else group_by_study(series)
        with explained(ValueError):
            batch = Batch(
                out, segmenter or DEFAULT, device or "auto", plugins_with_models(bundle_files(models))
            )
        failed = False
        for done, study in enumerate(studies):

            def progress(stage: str, done: int = done) -> None:
                show(
                    f"Study {done + 1} of {len(studies)}: {stage:<9}",
                    done + STAGES.index(stage) / len(STAGES),
                    len(studies),
                )

            for folder, summary in batch.process(study, progress):
                failed |= summary["status"] == "failed"
                print(printable(f"{summary['status']:<9}{folder}"))
                for line in _explain(summary):
                    print(f"{'':<9}{printable(line)}")
    print(f"{about.NOTICE} {about.WEIGHTS_LICENCE}")
    raise typer.Exit(int(failed))


def _explain(summary: dict[str, Any]) -> list[str]:
    if summary["reason"]:
        return [summary["reason"]]
    priority = summary["priority"].replace("_", " ")
    figures = f"Opacity in {summary['opacity_percent']:.1f}% of {summary['lung_ml']:.0f} ml of lung."
    return [f"Priority: {priority}. {figures}", *summary["warnings"]]
