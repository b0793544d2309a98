"""`hilum extract`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum import about
from hilum.cli.common import Data, Device, Id, Recipe, Segmenter, fail, modelling, printable, progress_bar

SHOWN = 20


def extract(
    cohort: Annotated[Path, typer.Argument(metavar="COHORT", help="A folder of DICOM, zips or NIfTI files.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table: .parquet or .csv.")],
    recipe: Recipe = "diagnosis",
    like: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="Take the settings from a model, not a recipe.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="CSV or xlsx.", show_default="the one in COHORT")
    ] = None,
    id: Id = None,
    masks: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Edited masks, in a folder for each id.", show_default="beside the scans"
        ),
    ] = None,
    automatic: Annotated[bool, typer.Option("--automatic", help="Pass over edited masks.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, max=256, help="Workers to start.", show_default="by the cores"),
    ] = None,
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Use the workers of this Redis and --data, and start none."),
    ] = None,
    data: Data = None,
    device: Device = None,
    segmenter: Segmenter = None,
) -> None:
    """From scans and a label sheet to a feature table. It resumes. Exits with 1 if a case failed."""
    with modelling(), progress_bar() as progress:
        from hilum.bundles.bundle import load_bundle
        from hilum.cohort import extract
        from hilum.node.logs import configure_logging

        configure_logging()
        trained = load_bundle(like).about.provenance if like else None
        if like and not trained:
            fail(f"{like} was trained on a table from another pipeline, so it has no extraction settings.")
        summary = extract(
            cohort,
            out=out,
            recipe=trained.extraction if trained else recipe,
            labels=labels,
            id=id,
            masks=masks,
            automatic=automatic,
            jobs=jobs,
            broker=broker,
            data=data,
            device=device,
            segmenter=segmenter,
            progress=progress,
        )
    stray = "".join(path.name for path in summary.unused_masks[:1])
    counts = {
        "{} are from an earlier run.": summary.reused,
        "{} have edited masks.": summary.edited,
        "{} have warnings, in the column hilum_warnings.": summary.warned,
        "{} scans have no row in the label sheet, and were passed over.": summary.unlabelled,
        f"{{}} masks were not used, such as {stray}.": len(summary.unused_masks),
        f"{{}} were left out: see {out.with_suffix('.failed.csv').name}.": len(summary.left_out),
    }
    total = summary.extracted + len(summary.left_out)
    lines = [
        *(f"{status:<9}{case}: {reason}" for case, status, reason in summary.left_out[:SHOWN]),
        f"{summary.extracted} of {total} cases are in {out}."
        if summary.extracted
        else "No table was written.",
        *(text.replace("{}", str(count), 1) for text, count in counts.items() if count),
        f"{about.NOTICE} {about.WEIGHTS_LICENCE}",
    ]
    print(*map(printable, lines), sep="\n")
    raise typer.Exit(int(not summary.extracted or any(each[1] == "failed" for each in summary.left_out)))
