"""Options that several commands take, and how a command reports a user's mistake."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from hilum.analysis.setup import Setup
    from hilum.node.settings import Settings

LOG_SECONDS = 30
NO_MATCH = (
    "A value needs the study's exact patient id and issuer, and a time near it: see the setting issuer."
)

Config = Annotated[
    Path | None, typer.Option(help="The settings file.", show_default="hilum.toml, if it is there")
]
Data = Annotated[
    Path | None, typer.Option(help="The folder of the ledger and the spool.", show_default="hilum-data")
]
Broker = Annotated[str | None, typer.Option(help="A Redis URL.", show_default="embedded", metavar="URL")]
Device = Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.", show_default="auto")]
Segmenter = Annotated[
    str | None,
    typer.Option(help="NAME, or NAME:PATH for other weights.", show_default="hilum", metavar="NAME"),
]
Port = Annotated[int | None, typer.Option(help="The DICOM port.", show_default="11112")]
AeTitle = Annotated[str | None, typer.Option(help="The node's AE title.", show_default="HILUM")]
SendTo = Annotated[
    list[str] | None,
    typer.Option(help="Where results go, or a STOW-RS URL. Repeat it for several.", metavar="AE@HOST:PORT"),
]
Hl7To = Annotated[
    list[str] | None,
    typer.Option("--hl7-to", help="Where HL7 flags go. Repeat it for several.", metavar="HOST:PORT"),
]
Models = Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of trained models to run too.")]
Plugins = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder of single-file plugins to run too.")
]
Recipe = Annotated[
    str,
    typer.Option(metavar="NAME|FILE", help="diagnosis, covid-vs-cap, corads, severity, or your own file."),
]
Id = Annotated[str | None, typer.Option(metavar="COLUMN", help="The cases' ids.", show_default="by its name")]


def fail(message: object) -> NoReturn:
    typer.echo(f"Error: {printable(message)}", err=True)
    raise typer.Exit(2)


@contextmanager
def explained(*errors: type[Exception]) -> Iterator[None]:
    """Show these errors, and the operating system's, as one line."""
    try:
        yield
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else error)
    except errors as error:
        fail(error)


@contextmanager
def modelling() -> Iterator[None]:
    try:
        with explained(ValueError):
            yield
    except ModuleNotFoundError as error:
        fail(f"{error.name} is missing. Install Hilum with its extra [modelling].")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, int], None]]:
    """Gives a function of a title, how much is done, and the total. A log gets a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console, logged = Console(stderr=True), time.monotonic()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading", total=None)

        def update(title: str, done: float, total: int) -> None:
            nonlocal logged
            bar.update(task, description=printable(title), completed=done, total=total)
            if not console.is_terminal and time.monotonic() > logged + LOG_SECONDS:
                logged = time.monotonic()
                typer.echo(printable(f"{title}: {int(done)} of {total}"), err=True)

        yield update


def settings_from(config: Path | None, **options: Any) -> Settings:
    from hilum.node import tls
    from hilum.node.settings import SettingsError, load_settings

    with explained(SettingsError):
        settings = load_settings(config, **options)
    tls.call_with(settings.credentials)
    return settings


def site_from(config: Path | None, models: Path | None, plugins: Path | None) -> tuple[Settings, Setup]:
    """Without a server, a node's settings count only if they are asked for."""
    from hilum.analysis.setup import plugin_files
    from hilum.node.settings import Settings

    for folder in filter(None, (models, plugins)):
        if not folder.is_dir():
            fail(f"{folder} is not a folder.")
    settings = settings_from(config) if config else Settings.model_construct()
    setup = settings.setup()
    files = (*(setup.files if config else ()), *plugin_files(models, plugins))
    return settings, setup.model_copy(update={"files": files})


def passed_over(names: list[str]) -> None:
    if names:
        print(printable(f"Passed over in the sheet: {', '.join(names[:20])}{' ...' * (len(names) > 20)}"))


def verdict(passed: bool) -> str:
    return typer.style("ok   ", "green") if passed else typer.style("FAULT", "red")


def printable(value: object) -> str:
    """DICOM values and file names can hold escape codes."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value))
