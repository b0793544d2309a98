"""The broker holds only what the workers are about to take, and what it loses is sent again."""

import json

import pytest
from redis import RedisError
from sqlalchemy import select

from hilum.node import dispatcher, durable, spool
from hilum.node.tables import JobRow, StudyRow
from tests.node.desk import Desk

pytestmark = pytest.mark.usefixtures("by_rule")


def backlog(folder, count):
    """As a node finds it at its start."""
    desk = Desk(folder)
    for _ in range(count):
        desk.receive()
    desk.queue.clear()
    desk.restart()
    return desk


def queued(desk):
    return [json.loads(desk.spool.order(name).read_text())["series"] for name in desk.queue]


def take(desk):
    return durable.create_held(desk.spool.claims / desk.queue.pop(0))


def test_one_job_waits_beyond_those_that_idle_workers_take(tmp_path):
    desk = backlog(tmp_path, 5)
    with desk.spool.enrol_worker("one"), desk.spool.enrol_worker("two"):
        desk.step()
        assert queued(desk) == [1, 2, 3]
        with take(desk), take(desk):
            desk.step()
            assert queued(desk) == [3]
        desk.step()  # both died, and their series keep their places
        assert queued(desk) == [3, 1, 2]


def test_an_old_study_goes_last_and_never_waits_in_a_new_ones_way(tmp_path):
    desk = backlog(tmp_path, 3)
    desk.change(StudyRow, StudyRow.id < 3, pulled=True)
    desk.step()
    assert queued(desk) == [3]
    with take(desk):
        desk.step()
        assert queued(desk) == []
        desk.receive()
        assert queued(desk) == [4]


def test_a_reader_goes_before_a_new_study_and_a_repeat_after_it(tmp_path):
    desk = backlog(tmp_path, 3)
    with desk.ledger.read() as session:
        repeat, new, corrected = session.scalars(select(JobRow).order_by(JobRow.id))
        for job in (repeat, corrected):
            job.predecessor = JobRow(inputs=job.inputs)
        corrected.review_id = 1
        with session.no_autoflush:
            assert sorted([repeat, new, corrected], key=dispatcher._precedence) == [corrected, new, repeat]


def test_only_lost_messages_are_sent_again(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "RESEND_SECONDS", 0)
    desk = backlog(tmp_path, 2)
    for _ in range(3):
        desk.step()
    assert queued(desk) == [1, 2]
    desk.queue.clear()
    desk.step()
    assert queued(desk) == [1, 2]


def test_jobs_wait_for_the_broker_and_for_room(tmp_path, monkeypatch, caplog):
    def refuse(_):
        raise RedisError

    desk = backlog(tmp_path, 1)
    for change in ((desk.queue, "send", refuse), (spool, "RESULT_BYTES", float("inf"))):
        with monkeypatch.context() as patch:
            patch.setattr(*change)
            desk.step()
            desk.step()
        assert desk.queue == []
    assert caplog.text.count("jobs wait in the ledger") == 2
    desk.step()
    assert (queued(desk), desk.series("attempts")) == ([1], [0])
