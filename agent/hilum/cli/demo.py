"""`hilum demo`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.common import SendTo, explained


def demo(
    study: Annotated[
        Path | None, typer.Argument(help="A DICOM folder or zip.", show_default="a synthetic chest")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where what came back is kept.")] = Path(
        "hilum-demo"
    ),
    send_to: SendTo = None,
) -> None:
    """Start a node and a small PACS, send a study, and show what comes back."""
    from hilum.node.demo import DemoError, run_demo
    from hilum.node.settings import Destination

    with explained(ValueError):
        others = [Destination.parse(each) for each in send_to or ()]
    with explained(DemoError):
        run_demo(study, out, others)
