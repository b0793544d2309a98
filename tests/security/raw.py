"""A sender that writes its own PDUs, so that it can stream without end or break the rules."""

import socket
import struct
from io import BytesIO

from pydicom import Dataset, uid
from pynetdicom.dsutils import decode, encode

from hilum.node.demo import HOST


def _item(kind, value):
    return struct.pack(">BBH", kind, 0, len(value)) + value


class RawSender:
    def __init__(self, port, syntax=uid.ExplicitVRLittleEndian):
        self.connection = socket.create_connection((HOST, port), 120)
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        context = b"\x01\0\0\0" + _item(0x30, uid.CTImageStorage.encode()) + _item(0x40, syntax.encode())
        request = b"\0\x01\0\0" + b"HILUM".ljust(16) + b"RAW".ljust(16) + bytes(32)
        request += _item(0x10, b"1.2.840.10008.3.1.1.1") + _item(0x20, context)
        request += _item(0x50, _item(0x51, bytes(4)) + _item(0x52, b"1.2.3"))
        self.connection.sendall(struct.pack(">BBL", 1, 0, len(request)) + request)
        self._receive(2)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    @staticmethod
    def pdu(value, *, command, last):
        return struct.pack(">BBLLBB", 4, 0, len(value) + 6, len(value) + 2, 1, command + 2 * last) + value

    def send(self, parts):
        command = Dataset()
        command.AffectedSOPClassUID, command.AffectedSOPInstanceUID = uid.CTImageStorage, "1.2.3"
        command.CommandField = command.MessageID = command.Priority = command.CommandDataSetType = 1
        self.connection.sendall(self.pdu(encode(command, True, True), command=True, last=True))
        for part in parts:
            self.connection.sendall(self.pdu(part, command=False, last=False))
        self.connection.sendall(self.pdu(b"", command=False, last=True))

    def answer(self):
        return decode(BytesIO(self._receive(4)[6:]), True, True)

    def store(self, parts):
        self.send(parts)
        return self.answer()

    def _receive(self, expected):
        kind, _, length = struct.unpack(">BBL", self._read(6))
        if kind != expected:
            raise ConnectionError(f"a PDU of type {kind}")
        return self._read(length)

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (part := self.connection.recv(size - len(data))):
                raise ConnectionError("closed")
            data += part
        return data
