"""`hilum plugin new`, `check` and `list`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.common import Config, Data, explained, fail, printable, settings_from, verdict

app = typer.Typer(help="Write, check and list plugins.", no_args_is_help=True)


@app.command()
def new(name: Annotated[str, typer.Argument(help="Such as lung_density.")]) -> None:
    """Write an installable package with a passing test, in a folder of this name."""
    from hilum.testing.scaffold import write_package

    with explained(ValueError):
        folder = write_package(name, Path())
    print(f"Wrote {folder}. Edit the function in {next(folder.glob('src/*/__init__.py'))}, and then:")
    print(f"  pip install ./{folder}\n  hilum plugin check {folder}")


@app.command()
def check(
    name: Annotated[
        str, typer.Argument(help="An installed plugin, one in the plugins folder, or a .py file.")
    ],
    config: Config = None,
    data: Data = None,
) -> None:
    """Hold a plugin to the contract, on synthetic chests. Exits with 1 if a check fails."""
    from contextlib import closing
    from dataclasses import replace
    from importlib.metadata import entry_points

    from hilum.analysis.hosting.guest import import_plugins
    from hilum.analysis.hosting.host import Host
    from hilum.analysis.installed import ENTRY_POINT_GROUP
    from hilum.analysis.plugins import Wants, name_from
    from hilum.phantom import CLINICAL
    from hilum.testing import Check, phantom_study, run_checks

    settings = settings_from(config, data=data)
    sources = {path.stem: str(path) for path in settings.setup().files if path.suffix == ".py"}
    sources |= {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
    source = (
        name
        if name.endswith(".py") and Path(name).is_file()
        else sources.get(name) or sources.get(name_from(name))
    )
    for path in () if source else [each for each in sources.values() if each.endswith(".py")]:
        with closing(Host(Path(path).stem, path)) as host:
            source = source or (path if any(each.name == name for each in host.plugins) else None)
    if not source:
        fail(
            f"There is no plugin {name!r}. Install it first, or give its file. There are: "
            f"{', '.join(sorted(sources))}."
        )

    def show(check: Check) -> bool:
        typer.echo(f"{verdict(check.passed)}  {check.name}: {printable(check.detail)}")
        return check.passed

    # First as the node runs it, since a hang or a death here would end this command too.
    host, passed = Host(Path(name).stem, source), True
    for each in host.plugins:
        hosted = replace(each, options=settings.plugins.get(each.name, {}), series=Wants())
        studies = phantom_study(clinical=CLINICAL), phantom_study(()), phantom_study(one_lung=True)
        error = next(filter(None, (hosted.answer(study).error for study in studies)), None)
        passed &= show(
            Check(f"{each.name} runs in a process of its own", not error, error or f"version {each.version}")
        )
    host.close()
    for each in import_plugins(source) if passed else ():
        passed &= all([show(check) for check in run_checks(each, settings.plugins.get(each.name))])  # noqa: C419
    raise typer.Exit(int(not passed))


@app.command("list")
def list_plugins(config: Config = None, data: Data = None) -> None:
    """Show what a node with these settings runs: installed plugins, single files and bundles."""
    from hilum.bundles.roster import roster

    for each in roster(settings_from(config, data=data).setup()):
        state = f"broken: {each.error}" if each.error else "shadow" if each.shadow else "live"
        print(printable(f"{each.name:<24}{each.version:<20}{state}"))
