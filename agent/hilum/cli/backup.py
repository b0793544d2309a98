"""`hilum backup`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.common import Config, Data, explained, settings_from


def backup(
    target: Annotated[Path, typer.Argument(help="A new folder. It will hold patient data.")],
    config: Config = None,
    data: Data = None,
    previous: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An earlier backup on the same disk, to share its files with."),
    ] = None,
) -> None:
    """Copy the data folder as it is at one moment. The node may be running."""
    from hilum.node.backup import BackupError, back_up
    from hilum.node.ledger import LedgerError

    with explained(BackupError, LedgerError):
        report = back_up(settings_from(config, data=data).data, target, previous)
    print(
        f"{target} holds {report.series} series and {report.owed} undelivered objects. "
        f"Files copied: {report.copied}. Linked: {report.linked}."
    )
    if report.damaged:
        numbers = ", ".join(map(str, sorted(report.damaged)))
        typer.echo(f"The data folder has missing or damaged files of the series {numbers}.", err=True)
        raise typer.Exit(1)
