"""`hilum run`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hilum import about
from hilum.cli.common import (
    NO_MATCH,
    Device,
    Models,
    Plugins,
    Segmenter,
    explained,
    fail,
    passed_over,
    printable,
    progress_bar,
    site_from,
)

if TYPE_CHECKING:
    from hilum.clinical.observations import Matching
    from hilum.imaging.series import Series


def run(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="DICOM folders, zips or NIfTI files.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets one folder per series.")],
    every_series: Annotated[
        bool, typer.Option("--every-series", help="Analyse each suitable series, not only a study's best.")
    ] = False,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also write the report as a PDF.")] = False,
    device: Device = None,
    segmenter: Segmenter = None,
    models: Models = None,
    plugins: Plugins = None,
    clinical: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Clinical values, by patient id and date.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A node's settings file: use its plugins, models and priority rule.")
    ] = None,
) -> None:
    """Analyse files, with no server. Exits with 1 if a series failed, but not if one was declined."""
    from hilum.analysis.stopwatch import STAGES
    from hilum.bundles.roster import roster
    from hilum.imaging.discovery import find_series, group_by_study
    from hilum.node.logs import configure_logging
    from hilum.reporting.batch import Batch

    configure_logging()
    site, setup = site_from(config, models, plugins)
    with explained(), progress_bar() as show:
        series = find_series(*inputs, skip=out)
        if not series:
            fail(f"There is no DICOM or NIfTI file in {', '.join(map(str, inputs))}.")
        studies = [[each] for each in series] if every_series else group_by_study(series)
        with explained(ValueError):
            values = _clinical_values(clinical, site.matching)
            batch = Batch(
                out,
                segmenter or site.segmenter,
                device or site.device,
                values,
                pdf=pdf or site.pdf,
                plugins=roster(setup),
                rule=setup.priority,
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


def _clinical_values(sheet: Path | None, matching: Matching) -> Callable[[Series], dict[str, float]]:
    from hilum.clinical.observations import Subject
    from hilum.clinical.sheet import read_observations
    from hilum.imaging.series import DicomSeries

    observations, unused = read_observations(sheet) if sheet else ([], [])
    passed_over(unused)

    def values(series: Series) -> dict[str, float]:
        found = {}
        if isinstance(series, DicomSeries):
            first = series.first
            found = matching.values(Subject(first.patient_id, first.issuer, first.studied_at), observations)
        if sheet and not found:
            print(printable(f"The sheet has no value for {series.name}. {NO_MATCH}"))
        return found

    return values


def _explain(summary: dict[str, Any]) -> list[str]:
    from hilum.analysis.findings import text_of

    if summary["reason"]:
        return [summary["reason"]]
    priority = summary["priority"].replace("_", " ")
    figures = f"Opacity in {summary['opacity_percent']:.1f}% of {summary['lung_ml']:.0f} ml of lung."
    findings = [
        f"{each['label']}: {text_of(each)}" for each in summary["findings"].values() if "error" not in each
    ]
    return [f"Priority: {priority}. {figures}", *findings, *summary["warnings"]]
