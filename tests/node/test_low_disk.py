"""A low disk refuses senders and harms nothing."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from hilum.node import durable
from hilum.node.door import OUT_OF_RESOURCES, TurnedAwayError
from hilum.node.flags.flag import Kind
from hilum.node.ledger import Ledger, LedgerError
from hilum.node.outbox import Courier
from tests.node.desk import Desk
from tests.support.faults.rig import small_disk

pytestmark = pytest.mark.usefixtures("by_rule")


def test_below_min_free_gb_images_are_refused_and_what_was_taken_is_analysed(tmp_path, monkeypatch):
    desk = Desk(tmp_path, min_free_gb=1)
    monkeypatch.setattr(desk.spool, "free_bytes", lambda: 2e9)
    desk.receive()
    monkeypatch.setattr(desk.spool, "free_bytes", lambda: 1e9 + 100)  # the image itself counts
    with pytest.raises(TurnedAwayError, match="less than 1 GB is free") as refusal:
        desk.receive()
    assert refusal.value.status == OUT_OF_RESOURCES
    desk.work()
    assert (desk.series("state"), list(desk.spool.incoming.iterdir())) == (["delivering"], [])


def test_an_arrival_that_the_ledger_cannot_record_is_not_sent_again(tmp_path, monkeypatch):
    def full():
        raise OSError

    desk, sent = Desk(tmp_path), []
    desk.analyse()
    name = str(desk.settings.send_to[0])
    pacs = SimpleNamespace(name=name, kind=Kind.DICOM, open=lambda: nullcontext(sent.append))
    courier = Courier(desk.ledger, desk.spool, pacs)
    with monkeypatch.context() as patch:
        patch.setattr(desk.ledger, "write", full)
        for _ in range(3):
            with pytest.raises(OSError):  # noqa: PT011
                courier.step()
    courier.step()
    assert (len(sent), desk.series("state")) == (3, ["delivered"])


def test_a_start_on_a_disk_without_a_byte_writes_nothing_or_says_why(tmp_path):
    with small_disk(data := tmp_path / "data", 16) as disk:
        if not disk:
            pytest.skip("needs the right to mount")
        ledger = Ledger(data)
        ledger.migrate()
        ledger.engine.dispose()
        durable.keep_current(data / "setup", "same")
        disk.fill()
        durable.keep_current(data / "setup", "same")
        try:
            with pytest.raises(LedgerError, match="Is its disk full"):
                ledger.migrate()
            disk.clear()
            ledger.migrate()
        finally:
            ledger.engine.dispose()
