"""Delivering HL7 messages over MLLP."""

import socket
from collections.abc import Callable
from contextlib import nullcontext

from hilum.analysis.findings import one_line
from hilum.node.flags import hl7
from hilum.node.flags.flag import Kind
from hilum.node.outbox.connection import ENDLESS, MAX_ANSWER_BYTES, connected
from hilum.node.outbox.transport import RefusedError, UnansweredError
from hilum.node.settings import Address

START, END = b"\x0b", b"\x1c"


class MllpTransport:
    """Each message has its own connection, so a late ACK cannot pass for the next one's."""

    kind = Kind.HL7

    def __init__(self, address: Address) -> None:
        self.name = f"mllp://{address}"
        self._address = address

    def open(self) -> nullcontext[Callable[[bytes], None]]:
        return nullcontext(self._send)

    def echo(self) -> str:
        with connected(*self._address):
            return "it takes connections; HL7 has no echo, so no message was sent"

    def _send(self, message: bytes) -> None:
        with connected(*self._address) as connection:
            connection.sendall(START + message + END + b"\r")
            answer = hl7.read_acknowledgement(_read_block(connection))
        if answer is None or answer.code not in ("AA", "AE", "AR", "CA", "CE", "CR"):
            raise UnansweredError("its answer is not an HL7 acknowledgement")
        # One that cannot parse a message cannot name it either.
        refused = answer.code not in ("AA", "CA")
        if answer.control_id != hl7.control_id(message) and (answer.control_id or not refused):
            raise UnansweredError("its acknowledgement is for another message")
        if refused:
            raise RefusedError(one_line(f"it answered {answer.code} {answer.text}", 200).strip())


def _read_block(connection: socket.socket) -> bytes:
    received = bytearray()
    while True:
        if not (part := connection.recv(1 << 16)):
            raise UnansweredError("it broke off without an acknowledgement")
        received += part
        if END in part:
            return bytes(received.partition(END)[0].partition(START)[2])
        if len(received) > MAX_ANSWER_BYTES:
            raise UnansweredError(ENDLESS)
