"""Bounds on what a peer can make Hilum read and hold. pynetdicom has none of its own."""

import logging
import mmap
import os
import socket
import sys
import tempfile
import time
from collections.abc import Buffer
from contextlib import suppress
from io import BytesIO
from typing import IO, Any
from weakref import WeakKeyDictionary

from pynetdicom.association import Association
from pynetdicom.dimse_messages import DIMSEMessage
from pynetdicom.dsutils import create_file_meta, encode_file_meta
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import P_DATA

from hilum.imaging import limits
from hilum.node.door import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, TurnedAwayError
from hilum.node.spool import Spool

log = logging.getLogger(__name__)

MAX_PDU_BYTES = 1 << 20
PDU_SLACK_BYTES = 1024  # some senders leave their headers out of the count
MAX_COMMAND_BYTES = 64 << 10
IN_MEMORY_BYTES = 4 << 20
C_STORE_RQ = 1
ABORT = bytes([7, 0, 0, 0, 0, 4, 0, 0, 2, 0])

_spools: WeakKeyDictionary[Association, Spool] = WeakKeyDictionary()


class ExcessError(OSError):
    """It ends the association. The message quotes nothing that the peer sent."""


def expect_objects(association: Association, spool: Spool) -> None:
    """From now on a large object may arrive, and waits on disk until it is whole."""
    _spools[association] = spool


def guard(event: Event) -> None:
    """For a new connection, in either direction."""
    inflow = _Inflow(event.assoc)
    event.assoc.dul.socket.recv = inflow.recv  # type: ignore[method-assign, union-attr]
    event.assoc.dimse.receive_primitive = inflow.receive_primitive  # type: ignore[method-assign]


def encoded(event: Event) -> bytes | mmap.mmap:
    """A C-STORE's object as a file. Raises `TurnedAwayError` if it was dropped on its way in."""
    body = getattr(event.request, "DataSet", None)
    return (body.on_disk() if isinstance(body, _Body) else None) or event.encoded_dataset()


class _Inflow:
    def __init__(self, association: Association) -> None:
        assert association.dul.socket
        assert association.dul.socket.socket
        self._association = association
        self._connection = association.dul.socket.socket
        self._receive_primitive = association.dimse.receive_primitive
        self._ended = False
        # Nagle's algorithm costs 40 ms a message on either side.
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection.settimeout(association.network_timeout)  # or half a PDU holds a thread for ever

    def recv(self, nr_bytes: int) -> bytearray:
        """A PDU's header or its body. Less than was asked for closes the connection."""
        data, deadline = bytearray(), time.monotonic() + (self._association.network_timeout or 0)
        if nr_bytes > MAX_PDU_BYTES + PDU_SLACK_BYTES:
            self._end(f"a PDU of {nr_bytes} bytes is past the limit of {MAX_PDU_BYTES >> 20} MiB")
        while len(data) < nr_bytes and not self._ended:
            if sys.platform == "linux":  # a peer with Nagle's algorithm waits for this acknowledgement
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (part := self._connection.recv(nr_bytes - len(data))):
                break
            data += part
            if len(data) < nr_bytes and time.monotonic() > deadline:
                self._end("a PDU came too slowly")
        return data

    def receive_primitive(self, primitive: P_DATA) -> None:
        association, dimse = self._association, self._association.dimse
        if self._ended:
            return
        if dimse.message is None:
            # A sender that does not wait for answers must not fill the queue.
            while dimse.msg_queue.qsize() and association.is_established and association in _spools:
                time.sleep(0.001)
            dimse.message = DIMSEMessage()
            dimse.message.encoded_command_set = _Command()
            dimse.message.data_set = _Body(association)
        try:
            self._receive_primitive(primitive)
        except ExcessError as error:
            self._end(str(error))
        except Exception:  # it would kill the association's thread, and print what it disliked
            self._end("a message is malformed")

    def _end(self, cause: str) -> None:
        peer = self._association.requestor if self._association.is_acceptor else self._association.acceptor
        log.warning("Aborted the association with %s: %s", peer.address, cause)
        self._ended, self._association.dimse.message = True, None
        with suppress(OSError):
            self._connection.settimeout(1)
            self._connection.sendall(ABORT)
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


class _Command(BytesIO):
    def write(self, part: Buffer, /) -> int:
        written = super().write(part)
        if self.tell() > MAX_COMMAND_BYTES:
            raise ExcessError(f"a command is past the limit of {MAX_COMMAND_BYTES >> 10} KiB")
        return written


class _Body(BytesIO):
    """A message's data set. A large object goes to disk, and one that is refused goes nowhere."""

    def __init__(self, association: Association) -> None:
        self._association = association
        self._size = 0
        self._file: IO[bytes] | None = None
        self._refusal: tuple[int, str] | None = None

    def write(self, part: Any, /) -> int:
        self._size += len(part)
        if self._size <= IN_MEMORY_BYTES:
            return super().write(part)
        message, spool = self._association.dimse.message, _spools.get(self._association)
        if not (spool and message and message.command_set.get("CommandField") == C_STORE_RQ):
            raise ExcessError(f"a message is past the limit of {IN_MEMORY_BYTES >> 20} MiB")
        if self._size > limits.MAX_FILE_BYTES:
            cause = f"past the limit of {limits.MAX_FILE_BYTES >> 20} MiB for one object"
            if self._size > 2 * limits.MAX_FILE_BYTES:  # senders read an answer only once they have finished
                raise ExcessError(f"it is far {cause}")
            self._drop(CANNOT_UNDERSTAND, cause)
        elif not self._refusal:
            try:
                spool.check_room(self._size)  # for the copy that is kept
                self._spill(part, message, spool)
            except OSError as error:
                self._drop(OUT_OF_RESOURCES, f"cannot write to disk: {error.strerror}")
        return len(part)

    def _spill(self, part: bytes, message: DIMSEMessage, spool: Spool) -> None:
        if not self._file:
            contexts = {each.context_id: each for each in self._association.accepted_contexts}
            meta = create_file_meta(
                sop_class_uid=message.command_set.AffectedSOPClassUID,
                sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
                transfer_syntax=contexts[message.context_id].transfer_syntax[0],
            )
            self._file = tempfile.TemporaryFile(dir=spool.scratch)  # noqa: SIM115
            self._file.writelines((bytes(128), b"DICM", encode_file_meta(meta), self.getvalue()))
            self.truncate(0)
        self._file.write(part)
        self._file.flush()

    def _drop(self, status: int, cause: str) -> None:
        self._refusal = status, cause
        self.truncate(0)
        self._let_go()

    def on_disk(self) -> mmap.mmap | None:
        if self._refusal:
            log.warning("Refused an object on its way in: %s", self._refusal[1])
            raise TurnedAwayError(*self._refusal)
        mapped = Mapped(self._file.fileno(), 0, access=mmap.ACCESS_READ) if self._file else None
        self._let_go()
        return mapped

    def _let_go(self) -> None:
        file, self._file = self._file, None
        with suppress(OSError):
            if file:
                file.close()

    __del__ = _let_go


class Mapped(mmap.mmap):
    def seek(self, position: int, whence: Any = os.SEEK_SET, /) -> Any:
        """A file lets a parser step past its end."""
        start = {os.SEEK_SET: 0, os.SEEK_CUR: self.tell(), os.SEEK_END: len(self)}[whence]
        return super().seek(min(start + position, len(self)))
