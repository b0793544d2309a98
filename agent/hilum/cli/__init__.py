"""The `hilum` command. Each command imports what it needs when it runs, so that `--help` is instant."""

from typing import Annotated

import typer

from hilum import about
from hilum.cli import (
    accounts,
    backup,
    clinical,
    demo,
    doctor,
    export,
    extract,
    features,
    fetch,
    modelling,
    plugin,
    probe,
    route,
    run,
    serve,
    status,
    train_segmenter,
)

app = typer.Typer(
    help=f"An open DICOM node for chest CT. {about.NOTICE}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    serve.worker,
    run.run,
    status.status,
    status.retry,
    route.route,
    fetch.fetch,
    clinical.clinical,
    doctor.doctor,
    probe.probe,
    backup.backup,
    demo.demo,
    features.features,
    export.export,
    extract.extract,
    modelling.train,
    modelling.evaluate,
    modelling.recipe,
    train_segmenter.train_segmenter,
):
    app.command()(command)
app.add_typer(plugin.app, name="plugin")
app.add_typer(accounts.users, name="user")
app.add_typer(accounts.tokens, name="token")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(about.NAME, about.VERSION)
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass
