"""`hilum features`."""

import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hilum import about
from hilum.cli.common import Device, explained, fail, printable

if TYPE_CHECKING:
    from hilum.radiomics import RadiomicsFeatureExtractor
    from hilum.radiomics.cases import Case


class Format(StrEnum):
    csv = "csv"
    json = "json"
    txt = "txt"


class PathFormat(StrEnum):
    absolute = "absolute"
    relative = "relative"
    basename = "basename"


def features(
    image: Annotated[
        Path,
        typer.Argument(
            metavar="IMAGE", help="An image file or DICOM folder; or a CSV file with columns Image and Mask."
        ),
    ],
    mask: Annotated[Path | None, typer.Argument(metavar="[MASK]", help="The image's mask.")] = None,
    params: Annotated[
        Path | None,
        typer.Option("--params", "--param", "-p", metavar="FILE", help="A pyradiomics parameter file."),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="diagnosis, covid-vs-cap, corads or severity.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option("--setting", "-s", metavar="NAME:VALUE", help="Overrides the file or preset."),
    ] = None,
    label: Annotated[
        list[int] | None,
        typer.Option("--label", "-l", help="The mask's label. Repeat it for a row each.", show_default="1"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Is overwritten.", show_default="the screen"),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", "-f", show_default="by the file's ending")
    ] = None,
    format_path: Annotated[
        PathFormat, typer.Option(help="How to write Image and Mask.")
    ] = PathFormat.absolute,
    skip_nans: Annotated[bool, typer.Option("--skip-nans", help="Leave undefined features out.")] = False,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, help="Cases at a time.")] = 1,
    validate: Annotated[bool, typer.Option("--validate", help="Only check settings and paths.")] = False,
    device: Device = None,
) -> None:
    """Radiomics, as the pyradiomics command. Exits with 1 if a case in a batch failed."""
    from rich.console import Console
    from rich.progress import track

    from hilum.radiomics.batch import ERROR, run_cases
    from hilum.radiomics.cases import Case, read_cases
    from hilum.radiomics.tables import WRITERS, is_nan

    with explained(ValueError):
        extractor = _extractor(params, preset, setting or [], device or "auto")
        if mask is None and image.suffix.lower() not in (".csv", ".tsv", ".txt"):
            fail(f"Give a mask after {image}, or a CSV file with the columns Image and Mask.")
        cases = [Case(image, mask)] if mask else read_cases(image)
    if validate:
        _validate(cases)
    inputs = {image, params, *(path for case in cases for path in (case.image, case.mask))}
    if out and out.resolve() in {path.resolve() for path in inputs if path}:
        fail(f"{out} is one of the inputs. Choose another file for --out.")
    if out and (out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK)):
        fail(f"{out} cannot be written. Give a file in a folder that exists.")

    console, rows = Console(stderr=True), list[dict[str, Any]]()
    results = run_cases(cases, extractor, label or [], jobs)
    try:
        for each in track(
            results, "Cases", len(cases), console=console, transient=True, disable=not console.is_terminal
        ):
            if ERROR in each[0] and mask:
                fail(each[0][ERROR])
            if ERROR in each[0]:
                print(printable(f"Failed: {each[0]['Image']}: {each[0][ERROR]}"), file=sys.stderr)
            for row in each:
                paths = {
                    name: _shown(row[name], format_path, Path() if mask else image.parent)
                    for name in ("Image", "Mask")
                }
                rows.append({k: v for k, v in (row | paths).items() if not (skip_nans and is_nan(v))})
    finally:  # an interrupted batch keeps what it has
        ending = out.suffix[1:].lower() if out else "txt"
        if rows:
            with (
                explained(),
                out.open("w", encoding="utf-8", newline="") if out else nullcontext(sys.stdout) as stream,
            ):
                WRITERS.get(form or ending, WRITERS["csv"])(rows, stream)
    failed = sum(ERROR in row for row in rows)
    if out:
        print(printable(f"{len(cases) - failed} of {len(cases)} cases are in {out}. {about.NOTICE}"))
    raise typer.Exit(int(failed > 0))


def _extractor(
    params: Path | None, preset: str | None, settings: list[str], device: str
) -> RadiomicsFeatureExtractor:
    from hilum.radiomics import PRESETS, RadiomicsFeatureExtractor, dump_settings
    from hilum.radiomics.batch import overrides
    from hilum.radiomics.checks import known

    if params and preset:
        fail("Give --params or --preset, not both.")
    source = dump_settings(PRESETS[known(preset, PRESETS, "preset")]) if preset else params
    chosen = overrides(settings)
    if "binWidth" in chosen:  # or a count in the file or preset would prevail
        chosen.setdefault("binCount", None)
    return RadiomicsFeatureExtractor(source, device=device, **chosen)


def _validate(cases: list[Case]) -> None:
    missing = [path for case in cases for path in (case.image, case.mask) if not path.exists()]
    for path in missing:
        print(printable(f"Missing: {path}"), file=sys.stderr)
    print(f"The settings are valid. {len(missing)} of {2 * len(cases)} files are missing.")
    raise typer.Exit(int(bool(missing)))


def _shown(path: Path, form: PathFormat, start: Path) -> str:
    if form == PathFormat.basename:
        return path.name
    return os.path.relpath(path, start) if form == PathFormat.relative else os.path.abspath(path)  # noqa: PTH100
