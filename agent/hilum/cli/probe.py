"""`hilum probe`."""

from typing import Annotated

import typer

from hilum.cli.common import printable


def probe(
    port: Annotated[
        int, typer.Option(envvar="HILUM_MONITOR_PORT", min=1, max=65535, help="Its monitor port.")
    ],
    host: Annotated[str, typer.Option(help="Its address.")] = "127.0.0.1",
    live: Annotated[bool, typer.Option("--live", help="Ask only whether it needs a restart.")] = False,
) -> None:
    """Ask a node or a worker whether it is ready. The exit status is 0 or 1, as Docker wants."""
    from http.client import HTTPConnection, HTTPException

    connection = HTTPConnection(host, port, timeout=5)
    try:
        connection.request("GET", "/healthz" if live else "/readyz")
        response = connection.getresponse()
        passed, answer = response.status == 200, response.read(500).decode(errors="replace").strip()
    except (OSError, HTTPException) as error:
        passed, answer = False, f"No answer from {host}:{port}: {error}"
    finally:
        connection.close()
    print(printable(answer))
    raise typer.Exit(0 if passed else 1)
