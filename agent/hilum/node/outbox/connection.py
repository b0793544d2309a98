"""A connection for one exchange, which no peer can keep open."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from hilum.node.network import UnreachableError
from hilum.node.outbox.transport import UnansweredError

CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 30.0
SLOWEST_BYTES = 100_000  # a second: what is sent earns this much more time
MAX_ANSWER_BYTES = 16 << 20  # a FHIR server's capabilities take megabytes
ENDLESS = "its answer does not end"


@contextmanager
def connected(host: str, port: int, *, tls: bool = False, size: int = 0) -> Iterator[socket.socket]:
    """A socket's own timeout starts again with each byte, so a timer ends the exchange."""
    with ExitStack() as stack:
        late, seconds = threading.Event(), ANSWER_SECONDS + size // SLOWEST_BYTES
        try:
            connection = stack.enter_context(socket.create_connection((host, port), CONNECT_SECONDS))
            handle = stack.enter_context(connection.dup())  # TLS takes the first one over
            timer = threading.Timer(seconds, _cut, (handle, late))
            timer.daemon = True
            timer.start()
            stack.callback(timer.cancel)
            if tls:
                secured = ssl.create_default_context().wrap_socket(connection, server_hostname=host)
                connection = stack.enter_context(secured)
        except (OSError, ValueError) as error:
            raise UnreachableError(f"it cannot be reached: {_cause(error)}") from None
        connection.settimeout(None)
        try:
            yield connection
        except OSError as error:
            raise UnansweredError(f"it broke off without an answer: {_cause(error)}") from None
        finally:
            if late.is_set():  # a cut reads as an end, so nothing that was read counts
                raise UnansweredError(f"it gave no whole answer in {seconds:g} s")


def _cut(connection: socket.socket, late: threading.Event) -> None:
    late.set()
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    return getattr(error, "strerror", None) or type(error).__name__
