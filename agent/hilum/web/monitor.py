"""Metrics and probes, on a port of their own. It serves nothing else, so it may be plain HTTP anywhere."""

import logging
import secrets
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.registry import Collector

from hilum.node import health
from hilum.node.metrics import NodeMetrics, ProcessMetrics
from hilum.node.service import Node, StartError
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.supervisor import Supervisor

log = logging.getLogger(__name__)

Probe = Callable[[], list[str]]


def monitoring_node(node: Node) -> AbstractContextManager[None]:
    collectors = NodeMetrics(node.settings, node.ledger, node.spool), ProcessMetrics(node.supervisors)
    return _serving(node.settings, collectors, lambda: health.node_readiness(node.spool))


def monitoring_worker(settings: Settings, supervisor: Supervisor) -> AbstractContextManager[None]:
    spool = Spool(settings.data)
    return _serving(
        settings, [ProcessMetrics([supervisor])], lambda: health.worker_readiness(spool, supervisor)
    )


@contextmanager
def _serving(settings: Settings, collectors: Sequence[Collector], readiness: Probe) -> Iterator[None]:
    address = f"{settings.monitor_host}:{settings.monitor_port}"
    try:
        server = _Server(settings, collectors, readiness)
    except OSError as error:
        raise StartError(
            f"Cannot listen on {address}: {error.strerror}. Choose another with --monitor-port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="monitor", daemon=True).start()
        log.info("/metrics, /healthz and /readyz are on %s", address)
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    """A thread for each request, so that a slow scrape delays no probe."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, settings: Settings, collectors: Sequence[Collector], readiness: Probe) -> None:
        self.probes = {"/healthz": health.liveness, "/readyz": readiness}
        self.token = settings.metrics_token
        self.registry = CollectorRegistry()
        for collector in collectors:
            self.registry.register(collector)
        self.address_family = socket.AF_INET6 if ":" in settings.monitor_host else socket.AF_INET
        super().__init__((settings.monitor_host, settings.monitor_port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("A request for metrics or health failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if probe := self.server.probes.get(path):
            faults = probe()
            self._answer(
                HTTPStatus.SERVICE_UNAVAILABLE if faults else HTTPStatus.OK, " ".join(faults) or "ok"
            )
        elif path != "/metrics":
            self._answer(HTTPStatus.NOT_FOUND, "This port has /metrics, /healthz and /readyz.")
        elif not self._has_token():
            self._answer(HTTPStatus.UNAUTHORIZED, "Send metrics_token as a Bearer token.")
        else:
            self._answer(HTTPStatus.OK, generate_latest(self.server.registry).decode().rstrip("\n"))

    do_HEAD = do_GET  # noqa: N815

    def _has_token(self) -> bool:
        if not self.server.token:
            return True
        wanted = f"Bearer {self.server.token.get_secret_value()}"
        return secrets.compare_digest(self.headers.get("Authorization", "").encode(), wanted.encode())

    def _answer(self, status: HTTPStatus, text: str) -> None:
        body = f"{text}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        if status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def version_string(self) -> str:
        return "hilum"

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds."""
