"""What a courier needs of each kind of destination."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from hilum.node.flags.flag import Kind
from hilum.node.network import UnreachableError


class RefusedError(Exception):
    """The fault lies with one object, so others may still get through. It may quote the destination."""


class UnansweredError(UnreachableError):
    """The destination was reached, and neither took nor refused the object. It may quote the destination."""


class Transport(Protocol):
    name: str  # as in the ledger and the log, so without any secret
    kind: Kind

    def open(self) -> AbstractContextManager[Callable[[bytes], None]]:
        """Gives a function that sends one object, and returns only once the destination has taken it."""

    def echo(self) -> str:
        """What was found, without sending a result. Raises `UnreachableError`."""
