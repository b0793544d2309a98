"""DICOM TLS. The files are read for each connection, so a renewed certificate needs no restart."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class CredentialsError(ValueError):
    """The message names the key."""


@dataclass(frozen=True)
class Credentials:
    certificate: Path | None = None
    key: Path | None = None
    ca: Path | None = None
    password: str = field(default="", repr=False)

    def context(self, *, server: bool) -> Context:
        """Both sides demand a certificate. Only a client may fall back on the system's authorities."""
        context = Context(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # so that a peer's own certificate can be named
        if server:
            context.num_tickets = 0  # a new context could not resume a session
        if self.ca:
            with _blaming("tls_ca: it is not a file of PEM certificates"):
                context.load_verify_locations(self.ca)
        elif not server:
            context.load_default_certs()
        if self.certificate:
            with _blaming("tls_certificate: it, tls_key and tls_key_password do not belong together as PEM"):
                context.load_cert_chain(self.certificate, self.key, self.password)  # "" forbids a prompt
        return context


@contextmanager
def _blaming(message: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CredentialsError(f"{message} ({explain(error)})") from None


class _Socket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        with self._noting():
            super().do_handshake(block)

    def read(self, *arguments: Any) -> Any:
        with self._noting():  # in TLS 1.3, a client learns only here that its certificate was refused
            return super().read(*arguments)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            assert isinstance(self.context, Context)
            self.context.fault = self.context.fault or explain(error)
            raise


class Context(ssl.SSLContext):
    """For one connection. It keeps the cause of a failure, which pynetdicom would drop."""

    sslsocket_class = _Socket
    fault = ""


def explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused: {error.verify_message.rstrip('.')}"
    if isinstance(error, ssl.SSLError):
        return (error.reason or "not readable").lower().replace("_", " ")
    return "timed out" if isinstance(error, TimeoutError) else error.strerror or type(error).__name__


_own = Credentials()


def call_with(credentials: Credentials) -> None:
    """A process is one node, so every association that it requests shows the same certificate."""
    global _own
    _own = credentials


def client_context() -> Context:
    return _own.context(server=False)
