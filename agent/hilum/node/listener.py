"""The DICOM ports. Until a caller is admitted it holds no place, so a silent one keeps nobody out."""

import logging
import socket
import socketserver
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from hilum.node import inflow, tls

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 64
MAX_WAITING = 128
GREETING_SECONDS = 30  # for the TLS handshake, and again for the association request
STOP_SECONDS = 10


@dataclass(eq=False)
class _Call:
    address: str
    line: socket.socket  # a second descriptor, with which any thread can cut the connection
    association: Association | None = None
    decided: threading.Event = field(default_factory=threading.Event)

    def cut(self) -> None:
        with suppress(OSError):
            self.line.shutdown(socket.SHUT_RDWR)


class Listener:
    def __init__(self, entity: AE, handlers: list[Any], ended: Callable[[Association], None]) -> None:
        self._entity, self._handlers, self._ended = entity, handlers, ended
        entity.maximum_associations = 1 << 30  # pynetdicom would count those who have said nothing
        self._servers: list[_Server] = []
        self._waiting: list[_Call] = []
        self._admitted: list[_Call] = []
        self._changed = threading.Condition()
        self._stopping = False

    def listen(self, host: str, port: int, credentials: tls.Credentials | None) -> None:
        server = self._entity.make_server((host, port), evt_handlers=self._handlers, server_class=_Server)
        assert isinstance(server, _Server)
        server.attend = lambda connection, address: self._attend(server, connection, address, credentials)
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.1,), name="listener", daemon=True).start()

    def admit(self, association: Association) -> bool:
        """Gives an association one of the places, if one is free."""
        with self._changed:
            call = next((each for each in self._waiting if each.association is association), None)
            if not call or len(self._admitted) >= MAX_ASSOCIATIONS:
                return False
            self._waiting.remove(call)
            self._admitted.append(call)
        call.decided.set()
        return True

    def stop(self, grace_seconds: float = 0) -> None:
        while self._servers:
            socketserver.BaseServer.shutdown(server := self._servers.pop())
            server.server_close()
        with self._changed:
            self._stopping = True
            for call in self._waiting:
                call.cut()
            self._changed.wait_for(lambda: not self._admitted, grace_seconds)
            for call in self._admitted:
                call.cut()
            self._changed.wait_for(lambda: not (self._waiting or self._admitted), STOP_SECONDS)

    def _attend(
        self, server: _Server, connection: socket.socket, address: Any, credentials: tls.Credentials | None
    ) -> None:
        """In a thread of its own, for as long as the connection lasts."""
        call = _Call(address[0], connection.dup())
        try:
            self._queue(call)
            connection.settimeout(GREETING_SECONDS)
            if not connection.recv(1, socket.MSG_PEEK):
                return  # a probe of the port
            if credentials:
                connection = credentials.context(server=True).wrap_socket(connection, server_side=True)
            self._associate(call, _Handler(connection, address, server).association)
        except OSError as error:
            log.warning("Dropped a connection from %s: %s", call.address, tls.explain(error))
        except tls.CredentialsError as error:
            log.error("Dropped a connection from %s: %s", call.address, error)
        finally:
            with self._changed:
                for calls in (self._waiting, self._admitted):
                    if call in calls:
                        calls.remove(call)
                call.line.close()
                self._changed.notify_all()
            connection.close()

    def _queue(self, call: _Call) -> None:
        with self._changed:
            self._waiting.append(call)
            if self._stopping:
                call.cut()
            if len(self._waiting) > MAX_WAITING:
                ((crowd, _),) = Counter(each.address for each in self._waiting).most_common(1)
                oldest = next(each for each in self._waiting if each.address == crowd)
                self._waiting.remove(oldest)
                oldest.cut()

    def _associate(self, call: _Call, association: Association) -> None:
        def closed(_: evt.Event) -> None:
            if not call.decided.is_set():
                association.dul.to_user_queue.put(None)  # type: ignore[arg-type]  # ends the wait for a request
                call.decided.set()

        call.association = association
        association.bind(evt.EVT_CONN_CLOSE, closed)
        inflow.guard(evt.Event(association, evt.EVT_CONN_OPEN))
        association.start()
        if not call.decided.wait(GREETING_SECONDS):
            call.cut()
        association.join()
        self._ended(association)


class _Handler(RequestHandler):
    def handle(self) -> None:
        self.association = self._create_association()


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = MAX_WAITING
    attend: Callable[[socket.socket, Any], None]

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.attend(request, client_address)
