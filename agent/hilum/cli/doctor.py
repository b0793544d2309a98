"""`hilum doctor`."""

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
    printable,
    settings_from,
    verdict,
)


def doctor(
    config: Config = None,
    port: Port = None,
    ae_title: AeTitle = None,
    data: Data = None,
    send_to: SendTo = None,
    hl7_to: Hl7To = None,
    broker: Broker = None,
    device: Device = None,
    segmenter: Segmenter = None,
) -> None:
    """Check the settings, disk, port, broker, destinations, networks and plugins. Exits with 1 on a fault."""
    settings = settings_from(
        config,
        port=port,
        ae_title=ae_title,
        data=data,
        send_to=send_to,
        hl7_to=hl7_to,
        broker=broker,
        device=device,
        segmenter=segmenter,
    )
    from hilum.node.checks import checks
    from hilum.node.logs import configure_logging

    configure_logging()
    faults = 0
    for name, check in checks(settings):
        try:
            passed, text = True, check()
        except Exception as error:
            passed, text, faults = False, str(error) or type(error).__name__, faults + 1
        typer.echo(f"{verdict(passed)}  {name}: {printable(text)}")
    raise typer.Exit(int(faults > 0))
