"""Serving the API beside the node. It has no TLS, so it listens on loopback only."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from hilum.node.ledger import Ledger
from hilum.node.service import StartError
from hilum.node.settings import Settings
from hilum.web.api import build_api

log = logging.getLogger(__name__)

HOST = "127.0.0.1"


@contextmanager
def running_web(settings: Settings) -> Iterator[None]:
    assert settings.api_token
    try:
        listener = socket.create_server((HOST, settings.web_port))
    except OSError as error:
        raise StartError(
            f"Cannot listen on {HOST}:{settings.web_port}: {error.strerror}. Choose another with --web-port."
        ) from None
    api = build_api(Ledger(settings.data), settings.api_token.get_secret_value(), settings.matching)
    server = uvicorn.Server(
        uvicorn.Config(api, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    )
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    log.info("The API is at http://%s:%d/api", HOST, settings.web_port)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(10)
