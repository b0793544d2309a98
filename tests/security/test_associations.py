"""What a peer can make the receiver hold, and for how long."""

import socket
import struct
import threading
import time
import tracemalloc
from contextlib import ExitStack, suppress

import pytest
from pydicom import dcmread
from pynetdicom.dsutils import encode

from hilum.imaging import limits
from hilum.node import inflow, listener, network
from hilum.node.demo import HOST
from hilum.node.door import Closed
from tests.security.kit import element, image_body, receiving
from tests.security.raw import RawSender
from tests.support.programs import until
from tests.support.scans import noise_images

MIB = 1 << 20


@pytest.fixture
def node(tmp_path):
    with receiving(tmp_path) as server:
        yield server


def is_closed(connection):
    with suppress(ConnectionError):
        while connection.recv(1 << 16):
            pass
    return True


def test_a_large_object_is_kept_as_it_came_without_being_held_in_memory(node):
    (image,) = noise_images((1, 2048, 2048))
    body = encode(image, False, True) + element(0xFFFCFFFC, bytes(40 * MIB), b"OB")
    with RawSender(node.port) as sender:
        tracemalloc.start()
        status = sender.store(
            memoryview(body)[start : start + MIB // 2] for start in range(0, len(body), MIB // 2)
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (status.Status, peak < 16 * MIB) == (0, True)
    assert node.events[0].path.read_bytes().endswith(body)
    assert dcmread(node.events[0].path).PixelData == image.PixelData


def test_an_object_past_the_limit_is_dropped_as_it_comes(node, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 6 * MIB)
    with RawSender(node.port) as sender:
        status = sender.store([bytes(MIB // 2)] * 20)
        assert (status.Status, status.ErrorComment) == (0xC000, "past the limit of 6 MiB for one object")
        assert sender.store([image_body()]).Status == 0
        with pytest.raises(ConnectionError):
            sender.store(iter(lambda: bytes(MIB // 2), None))
    until(lambda: node.events[1:] == [Closed(0, released=False)])


def test_a_large_object_on_a_low_disk_is_refused(node):
    node.spool.free_bytes = lambda: 5 * MIB
    with RawSender(node.port) as sender:
        assert sender.store([bytes(MIB // 2)] * 12).Status == 0xA700


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (struct.pack(">BBL", 4, 0, 2**32 - 1), "a PDU of 4294967295 bytes"),
        (RawSender.pdu(bytes(100_000), command=True, last=False), "a command is past the limit"),
        (RawSender.pdu(b"SECRET", command=True, last=True), "a message is malformed"),
        (RawSender.pdu(bytes(MIB // 2), command=False, last=False) * 9, "a message is past the limit"),
    ],
    ids=["PDU", "command", "malformed", "no command"],
)
def test_a_message_that_is_out_of_bounds_ends_its_association(node, caplog, sent, cause):
    with RawSender(node.port) as sender:
        with suppress(ConnectionError):
            sender.connection.sendall(sent)
        assert is_closed(sender.connection)
    until(lambda: node.events == [Closed(0, released=False)])
    assert cause in caplog.text


def test_a_sender_that_does_not_wait_for_answers_is_held_back(node):
    go, receive = threading.Event(), node.spool.receive
    node.spool.receive = lambda *arguments: (go.wait(), receive(*arguments))[1]
    with RawSender(node.port) as sender:
        for _ in range(8):
            sender.send([image_body()])
        time.sleep(0.2)
        (association,) = (each for each, spool in inflow._spools.items() if spool is node.spool)
        assert association.dimse.msg_queue.qsize() <= 1
        go.set()
        assert [sender.answer().Status for _ in range(8)] == [0] * 8


def test_the_places_are_counted_and_silent_callers_hold_none(node, monkeypatch):
    monkeypatch.setattr(listener, "MAX_ASSOCIATIONS", 3)
    with ExitStack() as stack:
        for start in (b"", b"\x01", b"\x01\x00\x00\x00\x01\x00", b"\x01\x00\x00\x00\x01\x00"):
            stack.enter_context(socket.create_connection((HOST, node.port))).sendall(start)
        senders = [stack.enter_context(RawSender(node.port)) for _ in range(3)]
        with pytest.raises(network.UnreachableError, match="Local limit exceeded"):
            network.echo("CT", node.plain)
        senders[0].connection.close()

        def echoes():
            with suppress(network.UnreachableError):
                return network.echo("CT", node.plain) or True

        until(echoes, 10)


def test_idle_and_stalled_connections_are_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(listener, "GREETING_SECONDS", 0.5)
    with receiving(tmp_path) as node, RawSender(node.port) as idle, RawSender(node.port) as stalled:
        stalled.connection.sendall(b"\x04\x00\x00\x00\x01\x00half")
        with socket.create_connection((HOST, node.port), 20) as silent:
            assert all(map(is_closed, (idle.connection, stalled.connection, silent)))
        until(lambda: len(node.events) == 2, 20)


def test_a_stop_waits_for_no_stalled_sender(tmp_path):
    before = set(threading.enumerate())
    with ExitStack() as outlasting:
        with receiving(tmp_path) as node:
            outlasting.enter_context(socket.create_connection((HOST, node.port))).sendall(b"\x01")
            outlasting.enter_context(RawSender(node.port)).connection.sendall(b"\x04\x00\x00\x00\x01\x00half")
        assert node.events == [Closed(0, released=False)]
        until(lambda: set(threading.enumerate()) <= before, 10)
