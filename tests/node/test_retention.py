"""Images go only when their result is safely elsewhere, and a study may come again afterwards."""

import shutil

import pytest

from hilum.node import retention
from hilum.node.ledger import LedgerError
from hilum.node.tables import DeliveryRow, ReviewRow, SeriesRow, StudyRow
from tests.node.desk import Desk

pytestmark = pytest.mark.usefixtures("by_rule")

WHOLE = 12 + 3  # images and objects


@pytest.fixture(scope="module")
def original(by_rule, tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("original"))
    case = desk.case("passed over")
    desk.deliver(case.series[0].files)
    desk.ledger.engine.dispose()
    return desk.folder, *(series.files for series in case.series)


@pytest.fixture
def desk(original, tmp_path):
    """With one delivered study. `soft` are its files, and `sharp` those of a lesser series."""
    desk = Desk(shutil.copytree(original[0], tmp_path / "data"))
    desk.soft, desk.sharp = original[1:]
    return desk


def test_images_go_fourteen_days_after_delivery_and_the_figures_stay(desk):
    figures = desk.series("opacity_percent"), desk.series("priority")
    desk.change(SeriesRow, last_at=0)
    desk.sweep(13.9)
    assert desk.stored() == WHOLE
    desk.sweep(0.2)
    assert (desk.stored(), desk.stored("key.png"), desk.stored("result.json")) == (0, 1, 1)
    assert (desk.series("state"), desk.series("reason")) == (["delivered"], ["Its images have been removed."])
    assert (desk.series("opacity_percent"), desk.series("priority")) == figures


def review(desk):
    said = {"images": "", "reader": "A", "verdict": "accepted", "comment": "", "reissues": False, "at": 0}
    with desk.ledger.write() as session:
        session.add(ReviewRow(series_id=1, job_id=1, **said))


def forget_the_destination(desk):
    with desk.ledger.write() as session:
        session.query(DeliveryRow).delete()


def begin_another_series(desk):
    desk.door.admit(0, "CT", desk.sharp[0].read_bytes())
    desk.coordinator.intake.step()


REASONS_TO_KEEP = {
    "undelivered": lambda desk: desk.change(DeliveryRow, DeliveryRow.file == "sr.dcm", state="pending"),
    "refused": lambda desk: desk.change(DeliveryRow, DeliveryRow.file == "seg.dcm", state="failed"),
    "no destination": forget_the_destination,
    "reviewed": review,
    "failed": lambda desk: desk.change(SeriesRow, state="failed"),
    "a plugin failed": lambda desk: desk.change(SeriesRow, reason="A plugin failed."),
    "to be retried": lambda desk: desk.retry(1),
    "due for a look": lambda desk: desk.change(StudyRow, due_at=1),
    "another series is under way": begin_another_series,
}


@pytest.mark.parametrize("reason", REASONS_TO_KEEP)
def test_what_may_still_be_needed_stays(desk, reason):
    REASONS_TO_KEEP[reason](desk)
    desk.sweep(100)
    assert desk.stored() >= WHOLE


def test_an_older_ledger_keeps_its_images_until_keep_days_is_set(desk):
    desk.change(SeriesRow, removed=None)
    desk.sweep(100)
    desk.sweep(keep_days=float("inf"))
    assert desk.stored() == WHOLE
    desk.sweep(keep_days=14)
    assert desk.stored() == 0


def test_a_newer_result_that_went_nowhere_is_kept(desk):
    desk.settings = desk.settings.model_copy(update={"send_to": ()})
    desk.restart()
    for file in desk.soft:
        renamed = file.read_bytes().replace(b"PATIENT-", b"CORRECT-")
        desk.door.admit(0, "CT", renamed)
    desk.door.close(0, released=True)
    desk.step()
    desk.work()
    desk.sweep(100)
    assert desk.stored("sr.dcm") == 2


def test_a_removal_that_the_ledger_cannot_record_removes_nothing(desk, monkeypatch):
    def strike_out_and_fail(session, study, strike_out=retention._strike_out):
        strike_out(session, study)
        raise OSError

    monkeypatch.setattr(retention, "_strike_out", strike_out_and_fail)
    with pytest.raises(OSError):  # noqa: PT011
        desk.sweep(15)
    assert (desk.stored(), desk.series("images")) == (WHOLE, [12])


def test_a_removal_that_a_crash_cut_short_is_finished(desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(retention.Retention, "_discard", lambda *_: None)
        desk.sweep(15)
    assert desk.stored() == WHOLE
    desk.sweep()
    assert desk.stored() == 0


def test_a_study_that_comes_again_yields_nothing_new_until_it_is_retried(desk):
    desk.sweep(15)
    assert desk.retry() == (0, 0)
    with pytest.raises(LedgerError, match="Send the study again"):
        desk.retry(1)
    assert desk.deliver(desk.soft) == []
    assert (desk.series("state"), desk.series("reason")) == (["delivered"], [None])
    desk.sweep(13)
    assert desk.stored() == WHOLE

    desk.retry(1)
    assert desk.deliver(desk.soft) == ["key.dcm", "seg.dcm", "sr.dcm"]
    desk.sweep(15)
    assert desk.stored() == 0


@pytest.mark.parametrize("part", ["the lower part", "a lesser series"])
def test_part_of_a_removed_study_does_not_replace_its_result(desk, part):
    desk.sweep(15)
    assert desk.deliver(desk.soft[:10] if part == "the lower part" else desk.sharp) == []
    assert desk.series("state")[-1] == "passed over"
    assert desk.deliver(desk.soft) == []
    assert desk.series("state")[0] == "delivered"


def test_a_better_series_supersedes_a_removed_one(tmp_path):
    desk = Desk(tmp_path)
    sharp, soft = desk.case("superseded").series
    desk.deliver(sharp.files)
    desk.sweep(15)
    assert len(desk.deliver(soft.files)) == 3
    assert desk.series("state") == ["superseded", "delivered"]
    desk.sweep(15)
    assert desk.stored() == 0
