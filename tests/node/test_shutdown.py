"""SIGTERM finishes what is in hand."""

import socket
from contextlib import suppress

import pytest
from pydicom import dcmread

from hilum.node import draining, durable
from hilum.node.demo import HOST
from tests.node.desk import Desk
from tests.support.faults.cases import make_case
from tests.support.servers import Node, sources, store_all

pytestmark = pytest.mark.usefixtures("by_rule")


def is_listening(port):
    with suppress(ConnectionError), socket.create_connection((HOST, port)):
        return True


def test_a_stop_refuses_newcomers_and_finishes_the_open_association_and_the_study(tmp_path, pacs):
    first, second = ([*map(dcmread, make_case(each, "plain", tmp_path).series[0].files)] for each in (1, 2))
    with Node(tmp_path, send_to=[pacs.address], web_port=0) as node:
        node.warm().send(first)
        with node.association(second) as association:
            store_all(association, second[:6])
            node.until(lambda: durable.visible(node.spool.claims) or pacs.results(first))
            node.process.terminate()
            node.until(lambda: not is_listening(node.port))
            store_all(association, second[6:])
        assert node.process.wait() == 0
        assert (node.state(first), sources(*pacs.results(first, "SEG"))) == ("delivered", 12)
        assert node.series(second)[0]["images"] == 12
        assert node.state(second) in ("queued", "delivered")
        assert "Traceback" not in node.log


def test_a_node_is_drained_only_when_nothing_is_left_to_enter_publish_or_offer(tmp_path):
    desk = Desk(tmp_path)

    def is_drained():
        return draining.is_drained(desk.ledger, desk.spool, desk.coordinator.intake)

    desk.receive()
    assert is_drained()  # a job that no worker has begun stays in the ledger
    desk.door.close(7, released=True)
    assert not is_drained()
    desk.step()
    (desk.spool.claims / desk.queue.pop()).touch()
    assert not is_drained()
    desk.step()
    desk.work()
    assert not is_drained()
