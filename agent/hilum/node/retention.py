"""Removing the images of studies whose results are safely elsewhere."""

import logging
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hilum.node import jobs, overview
from hilum.node.ledger import Ledger
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import UNDECIDED, InstanceRow, JobState, SeriesRow, SeriesState, StudyRow

log = logging.getLogger(__name__)

DAY = 86400
LONGEST_PAUSE_SECONDS = 600
BATCH = 20
SWEEP = 500


class Retention:
    """`step` runs in the coordinator's thread, so that no image is entered meanwhile."""

    def __init__(self, ledger: Ledger, spool: Spool, settings: Settings) -> None:
        self._ledger, self._spool = ledger, spool
        self._seconds = settings.keep_days * DAY
        # A release that deleted nothing stored these, so they go only if someone asks for it.
        self._kinds = [False, *[None] * ("keep_days" in settings.model_fields_set)]
        self._left: list[int] = []
        self._next_at = 0.0
        # The ledger goes first, so that it never promises an image that is gone. A crash can leave the files.
        self._doomed = [int(each.name) for each in spool.images.iterdir() if each.name.isdecimal()]

    def step(self) -> None:
        now = time.time()
        if not self._left and now >= self._next_at:
            self._next_at = now + min(LONGEST_PAUSE_SECONDS, max(1, self._seconds / 10))
            with self._ledger.read() as session:
                old = select(SeriesRow.study_id).where(SeriesRow.last_at < now - self._seconds)
                found = (session.scalars(old.where(SeriesRow.removed.is_(kind))) for kind in self._kinds)
                self._left = sorted({each for some in found for each in some}, reverse=True)
        if self._left:
            batch, self._left = self._left[-BATCH:], self._left[:-BATCH]
            with self._ledger.write() as session:
                for study in (session.get_one(StudyRow, each) for each in batch):
                    if study.due_at is None and all(self._is_spent(row, now) for row in study.series):
                        self._doomed += _strike_out(session, study)
        while self._doomed:
            self._discard(self._doomed[-SWEEP:])
            del self._doomed[-SWEEP:]

    def _is_spent(self, row: SeriesRow, now: float) -> bool:
        if row.removed:
            return True
        troubled = row.state == SeriesState.FAILED or (row.state == SeriesState.ANALYSED and row.reason)
        if troubled or row.state in UNDECIDED or row.reviews or row.removed not in self._kinds:
            return False
        if row.patient_name is None or any(each.taken is None for each in row.returned):
            return False
        if any(each.state in overview.OWING for job in row.jobs for each in job.deliveries):
            return False
        latest = jobs.latest_published([row])
        deliveries = latest.deliveries if latest else []
        times = [each.delivered_at for each in deliveries if each.delivered_at and each.file.endswith(".dcm")]
        if latest and jobs.standing_result(row) and not (times or row.study.fetched_until):
            return False  # with no destination, this is the only copy of the result
        return max([row.last_at, *times]) < now - self._seconds

    def _discard(self, series_ids: list[int]) -> None:
        """The figures and the key image stay, for the worklist and as a prior."""
        removed = select(SeriesRow).where(SeriesRow.id.in_(series_ids), SeriesRow.removed.is_(True))
        with self._ledger.read() as session:
            for row in session.scalars(removed):
                for job in row.jobs:
                    folder = self._spool.results / job.name
                    for path in list(folder.glob("*.dcm")) if job.published_at else [folder]:
                        self._bin(path)
                self._bin(self._spool.image(row.id, "").parent)  # last, since a restart goes by it
                log.info("Series %d: its images are removed", row.id)

    def _bin(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            path.replace(self._spool.bin / uuid.uuid4().hex)

    def empty_bin(self) -> float:
        for path in self._spool.bin.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return 1


def _strike_out(session: Session, study: StudyRow) -> list[int]:
    rows = [row for row in study.series if not row.removed]
    for row in rows:
        for job in row.jobs:
            job.state, job.removed = JobState.CANCELLED, True
        session.execute(delete(InstanceRow).filter_by(series_id=row.id))
        row.removed = True
    return [row.id for row in rows]
