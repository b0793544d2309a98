"""A series that breaks its worker is set aside. Nothing else that breaks is held against it."""

import errno
import os

import pytest
from celery import signals

from hilum.node import durable, jobs, worker
from tests.node.desk import Desk

pytestmark = pytest.mark.usefixtures("by_rule")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_OUTAGES", jobs.MAX_ATTEMPTS + 1)
    desk = Desk(tmp_path)
    desk.receive()
    return desk


def die(desk, *, with_the_node=False):
    (desk.spool.claims / desk.queue.pop(0)).touch()
    if with_the_node:
        desk.restart()
    desk.step()


def raising(error, first=lambda: None):
    def run(*_, **__):
        first()
        raise error

    return run


def test_a_series_that_raises_is_set_aside_and_the_worker_is_in_doubt(desk):
    assert not any(desk.work(raising(RuntimeError("no"))) for _ in range(jobs.MAX_ATTEMPTS))
    assert desk.series("reason") == ["The analysis broke off 5 times, last because of RuntimeError: no."]
    assert (desk.series("state"), desk.queue) == (["failed"], [])


def test_a_series_outlasts_restarts_of_the_node_and_some_kills(desk):
    for _ in range(jobs.MAX_OUTAGES - 1):
        die(desk, with_the_node=True)
    for _ in range(jobs.MAX_ATTEMPTS - 1):
        die(desk)
    assert (desk.series("state"), len(desk.queue)) == (["queued"], 1)


def test_a_series_that_takes_the_node_down_each_time_is_set_aside(desk):
    for _ in range(jobs.MAX_OUTAGES):
        die(desk, with_the_node=True)
    assert desk.series("state") == ["failed"]
    assert "the node went down" in desk.series("reason")[0]


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_costs_no_attempt(desk, number):
    wrapped = OSError("With tag (7FE0,0010) got exception")
    wrapped.__cause__ = OSError(number, os.strerror(number))
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        half_written = desk.spool.results / f".{desk.queue[0]}"
        assert desk.work(raising(wrapped, half_written.mkdir))
    assert (desk.series("state"), desk.series("attempts")) == (["queued"], [0])


def test_a_worker_that_is_stopped_and_then_killed_costs_no_attempt(desk):
    with pytest.raises(SystemExit):
        desk.work(raising(SystemExit(), lambda: signals.worker_shutting_down.send(None)))
    desk.step()
    assert (desk.series("attempts"), len(desk.queue)) == ([0], 1)


def test_a_claim_that_outlived_the_node_is_followed_to_its_end(desk):
    with durable.create_held(desk.spool.claims / desk.queue.pop()):
        desk.restart()
        desk.step()
        assert (desk.series("state"), desk.queue) == (["analysing"], [])


def test_only_a_worker_that_fails_on_the_synthetic_chest_ends(monkeypatch):
    ended = []
    monkeypatch.setattr(os, "_exit", ended.append)
    for warm_up in (lambda *_: None, raising(RuntimeError("CUDA error"))):
        monkeypatch.setattr(worker, "warm_up", warm_up)
        worker._end_if_unfit("rule", "cpu")
    assert ended == [1]
