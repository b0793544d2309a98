"""`hilum serve` and `hilum worker`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from hilum.cli.common import (
    AeTitle,
    Broker,
    Config,
    Data,
    Device,
    Hl7To,
    Port,
    Segmenter,
    SendTo,
    explained,
    settings_from,
)

MONITOR_HELP = "For Prometheus and health probes."


def serve(
    config: Config = None,
    port: Port = None,
    ae_title: AeTitle = None,
    data: Data = None,
    send_to: SendTo = None,
    hl7_to: Hl7To = None,
    priors_from: Annotated[
        str | None,
        typer.Option(help="A PACS to fetch earlier scans from.", metavar="AE@HOST:PORT", show_default="off"),
    ] = None,
    broker: Broker = None,
    web_port: Annotated[
        int | None, typer.Option(help="For the page and the REST API. 0 turns them off.", show_default="8112")
    ] = None,
    monitor_port: Annotated[int | None, typer.Option(help=MONITOR_HELP, show_default="off")] = None,
    workers: Annotated[int | None, typer.Option(help="Workers to start here.", show_default="1")] = None,
    device: Device = None,
    segmenter: Segmenter = None,
) -> None:
    """Run the node: receive studies, analyse them and send the results back."""
    settings = settings_from(
        config,
        port=port,
        ae_title=ae_title,
        data=data,
        send_to=send_to,
        hl7_to=hl7_to,
        priors_from=priors_from,
        broker=broker,
        web_port=web_port,
        monitor_port=monitor_port,
        workers=workers,
        device=device,
        segmenter=segmenter,
    )
    from hilum.node.service import running_node

    with _until_signalled(settings.log_format) as stack:
        node = stack.enter_context(running_node(settings))
        if settings.web_port != 0:
            from hilum.web.server import running_web

            stack.enter_context(running_web(node))
        if settings.monitor_port:
            from hilum.web.monitor import monitoring_node

            stack.enter_context(monitoring_node(node))


def worker(
    config: Config = None,
    broker: Broker = None,
    data: Data = None,
    device: Device = None,
    segmenter: Segmenter = None,
    # Never the file's, which the node on the same machine has taken.
    monitor_port: Annotated[
        int, typer.Option(envvar="HILUM_MONITOR_PORT", help=MONITOR_HELP, show_default="off")
    ] = 0,
) -> None:
    """Run one more worker, on any machine that shares the node's broker and data folder."""
    settings = settings_from(
        config,
        data=data,
        broker=broker,
        device=device,
        segmenter=segmenter,
        monitor_port=monitor_port,
        workers=1,
        for_worker=True,
    )
    from hilum.node.service import running_workers

    with _until_signalled(settings.log_format) as stack:
        (supervisor,) = stack.enter_context(running_workers(settings))
        if settings.monitor_port:
            from hilum.web.monitor import monitoring_worker

            stack.enter_context(monitoring_worker(settings, supervisor))


@contextmanager
def _until_signalled(log_format: str) -> Iterator[ExitStack]:
    from hilum.node.ledger import LedgerError
    from hilum.node.logs import configure_logging
    from hilum.node.service import StartError

    configure_logging(log_format)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with explained(StartError, LedgerError), ExitStack() as stack:
        yield stack
        while not stop.wait(1):
            pass
