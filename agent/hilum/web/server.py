"""Serving the page and the API beside the node."""

import gc
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from hilum.node.service import Node, StartError
from hilum.node.settings import Settings
from hilum.web import accounts
from hilum.web.app import build_app

log = logging.getLogger(__name__)

DEFAULT_PORT = 8112


@contextmanager
def running_web(node: Node) -> Iterator[str]:
    """Gives the page's address."""
    settings = node.settings
    config = uvicorn.Config(
        build_app(node),
        log_config=None,
        access_log=False,  # a search names a patient
        lifespan="off",
        ws="none",
        timeout_keep_alive=60,
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.web_certificate,
        ssl_keyfile=settings.web_key,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise StartError(
            f"web_certificate and web_key are not a PEM certificate and its key: {error}"
        ) from None
    server, listener = uvicorn.Server(config), _listen(settings)
    host = f"[{settings.web_host}]" if ":" in settings.web_host else settings.web_host
    address = f"{'https' if config.ssl else 'http'}://{host}:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    gc.freeze()  # or each full collection walks through every library, and stalls an answer
    thread.start()
    log.info("The worklist is at %s", address)
    with node.ledger.read() as session:
        if not accounts.users(session):
            log.info("Nobody can log in there yet. Run: hilum user add NAME --role admin")
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join(10)


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.web_host, settings.web_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:  # a port that nobody asked for must not keep a second node from starting
        with suppress(OSError):
            return _prompt(socket.create_server((host, DEFAULT_PORT), family=family))
    try:
        return _prompt(socket.create_server((host, port or 0), family=family))
    except OSError as error:
        raise StartError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --web-port."
        ) from None


def _prompt(listener: socket.socket) -> socket.socket:
    """Connections inherit this. Without it, each answer waits 40 ms."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
