"""`hilum status` and `hilum retry`."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer

from hilum import about
from hilum.cli.common import Config, Data, explained, printable, settings_from

STYLES = {
    "failed": "bold red",
    "undeliverable": "bold red",
    "delivered": "green",
    "urgent": "bold red",
    "high": "yellow",
}


def status(
    config: Config = None,
    data: Data = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest series to show.")] = 50,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with timings and deliveries.")] = False,
) -> None:
    """Show what became of each series, and why."""
    from hilum.node import durable, overview
    from hilum.node.ledger import Ledger, LedgerError
    from hilum.node.spool import Spool

    folder = settings_from(config, data=data).data
    with explained(LedgerError):
        ledger = Ledger.existing(folder)
        with ledger.read() as session:
            series = overview.list_series(session, limit)
        running, workers = durable.is_held(ledger.node_lock), Spool(folder).warm_workers()
    if as_json:
        print(
            json.dumps(
                {"running": running, "workers": workers, "series": series, "notice": about.NOTICE}, indent=2
            )
        )
        return
    print(
        f"The node is {'running' if running else 'stopped'}. Warm workers: {', '.join(workers) or 'none'}.\n"
    )
    for each in series:
        _show(each)
    print(f"\n{about.NOTICE}" if series else "No series has arrived yet.")


def _show(series: dict[str, Any]) -> None:
    """Lines and not a table, so that a reason is never cut and `grep` finds it."""
    from rich.console import Console
    from rich.text import Text

    state, priority, percent = series["state"], series["priority"], series["opacity_percent"]
    label = " ".join(filter(None, ["series", series["series_number"], series["series_description"]]))
    images = f"{series['images']} image{'' if series['images'] == 1 else 's'}"
    subject = ", ".join(filter(None, [series["patient_id"], series["accession_number"], label, images]))
    line = Text(f"{series['id']:>5}  {datetime.fromtimestamp(series['received_at']):%Y-%m-%d %H:%M:%S}  ")
    line.append(f"{state:<14}", STYLES.get(state)).append(printable(subject))
    if percent is not None:
        line.append(f"\n{'':>7}Priority: ").append(priority.replace("_", " "), STYLES.get(priority))
        line.append(f". Opacity in {percent:.1f}% of the lungs.")
    if series["reason"]:
        line.append(f"\n{'':>7}{printable(series['reason'])}")
    Console().print(line, soft_wrap=True)


def retry(
    series: Annotated[
        list[int] | None,
        typer.Argument(
            help="Numbers from `hilum status`.", show_default="all failed or undelivered", max=2**62
        ),
    ] = None,
    config: Config = None,
    data: Data = None,
) -> None:
    """Analyse failed series again, and send undelivered results now."""
    from hilum.node import durable, overview
    from hilum.node.ledger import Ledger, LedgerError

    with explained(LedgerError):
        ledger = Ledger.existing(settings_from(config, data=data).data)
        with ledger.write() as session:
            analyses, deliveries = overview.retry(session, series or [])
    if not (analyses or deliveries):
        print("There is nothing to retry.")
        return
    when = "now" if durable.is_held(ledger.node_lock) else "when the node starts"
    print(f"Due {when}: {analyses} series to analyse and {deliveries} objects to send.")
