"""`hilum route`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hilum.cli.common import Config, Data, explained, fail, printable, settings_from

if TYPE_CHECKING:
    from pydicom import Dataset

    from hilum.node.routing_rules import Decision
    from hilum.node.settings import Settings


def route(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT...", help="DICOM folders or zips, or series' numbers from `hilum status`."
        ),
    ] = None,
    sender: Annotated[str, typer.Option(metavar="AE", help="Whom the files would come from.")] = "",
    config: Config = None,
    data: Data = None,
) -> None:
    """Show which routing rules match, and what would happen. It changes nothing."""
    from hilum.node import routing
    from hilum.node.ledger import LedgerError

    settings = settings_from(config, data=data)
    with explained(ValueError):
        routing.check_plugins(settings)
    if not inputs:
        print(f"The rules are valid: {', '.join(each.name for each in settings.routes) or 'there is none'}.")
    for each in inputs or ():
        is_number = each.isdecimal() and len(each) < 19 and not Path(each).exists()
        with explained(LedgerError):
            for line in _in_ledger(int(each), settings) if is_number else _in_files(each, sender, settings):
                print(printable(line))


def _in_files(path: str, sender: str, settings: Settings) -> Iterator[str]:
    from hilum.imaging import dicomfile
    from hilum.imaging.discovery import find_series
    from hilum.imaging.series import DicomSeries
    from hilum.node import routing, routing_rules

    found = [each for each in find_series(path) if isinstance(each, DicomSeries)]
    if not found:
        fail(f"There is no DICOM file in {path}.")
    for series in found:
        image = routing.middle(sorted(series.instances, key=lambda each: each.identity))
        header = dicomfile.load(image.file, pixels=False)
        yield f"{path}: {series.name}"
        if series.refusal:
            yield f"  It would be declined. {series.refusal}"
            continue
        yield from _matches(settings, sender, header)
        yield from _effects(
            settings, routing_rules.decide(settings.routes, settings.destinations, sender, header)
        )


def _in_ledger(number: int, settings: Settings) -> Iterator[str]:
    from hilum.node import routing
    from hilum.node.ledger import Ledger, LedgerError
    from hilum.node.tables import SeriesRow

    with Ledger.existing(settings.data).read() as session:
        if not (row := session.get(SeriesRow, number)):
            raise LedgerError(f"There is no series {number}. `hilum status` shows the numbers.")
        yield f"Series {number}, from {row.sender or 'an unknown sender'}"
        if (header := routing.header_of(row, settings)) is None:
            yield "  Its images have been removed, so this is how it was routed."
        else:
            yield from _matches(settings, row.sender, header)
        decision = routing.route_of(row, settings)
        yield from _effects(settings, decision)
        if barred := [
            each
            for each in decision.kept_from
            if each in (*(decision.send_to or ()), *(decision.flags_to or ()))
        ]:
            yield f"  Earlier rules kept it from {', '.join(barred)}. Send it again to lift that."


def _matches(settings: Settings, sender: str, header: Dataset) -> Iterator[str]:
    for each in settings.routes:
        reason = each.mismatch(sender, header)
        yield f"  Rule {each.name}: {f'no, {reason}' if reason else 'matches'}"


def _effects(settings: Settings, decision: Decision) -> Iterator[str]:
    def said(action: str, text: str) -> str:
        return f"  {text} ({f'rule {decision.rules[action]}' if action in decision.rules else 'no rule'})"

    plugins = decision.plugins
    yield said("plugins", f"Plugins: {'all' if plugins is None else ', '.join(plugins) or 'none'}")
    if plugins is not None and (needed := {name for name, _ in settings.priority.subjects()} - set(plugins)):
        yield f"  The priority rule looks at {', '.join(sorted(needed))}, so it is never routine."
    for key, title in (("send_to", "Results"), ("flags_to", "Flags")):
        names = [each for each in settings.destinations[key] if decision.allows(key, each)]
        yield said(key, f"{title} go to: {', '.join(names) or 'nobody'}")
    yield said("urgent", f"Urgent: {'yes' if decision.urgent else 'no'}")
