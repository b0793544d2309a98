"""What a courier needs of each kind of destination."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from hilum.node.flags.flag import Kind
from hilum.node.network import UnreachableError

CLASS_NOT_SUPPORTED = 0x0122


class RefusedError(Exception):
    """The fault lies with one object, so others may still get through. It may quote the destination."""


class UnsupportedError(RefusedError):
    """The destination does not store objects of this SOP class."""


class UnansweredError(UnreachableError):
    """The destination was reached, and neither took nor refused the object. It may quote the destination."""


def failure(status: int, answer: str) -> Exception:
    """What a C-STORE's status or a STOW-RS failure reason means for the object."""
    if status >> 8 == 0xA7:  # out of resources
        return UnansweredError(answer)
    return UnsupportedError(answer) if status == CLASS_NOT_SUPPORTED else RefusedError(answer)


class Transport(Protocol):
    name: str  # as in the ledger and the log, so without any secret
    kind: Kind

    def open(self) -> AbstractContextManager[Callable[[bytes], None]]:
        """Gives a function that sends one object, and returns only once the destination has taken it."""

    def echo(self) -> str:
        """What was found, without sending a result. Raises `UnreachableError`."""
