"""The node's one thread of decisions: enter what came, follow the workers, advance the due studies."""

import logging
import math
import time
from collections.abc import Callable

from sqlalchemy import func, select

from hilum.node import worklist
from hilum.node.assembler import Assembly
from hilum.node.completeness import Patience
from hilum.node.intake import Intake
from hilum.node.jobs import Watcher
from hilum.node.ledger import Ledger
from hilum.node.retention import Retention
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import UNDECIDED, StudyRow

log = logging.getLogger(__name__)

WATCH_SECONDS = 0.02
LOOK_SECONDS = 0.5  # images alone can wait this long: each look takes the interpreter from the receiver
PAUSE_AFTER_ERROR = 30


class Coordinator:
    def __init__(
        self, settings: Settings, ledger: Ledger, spool: Spool, announce: Callable[[], None]
    ) -> None:
        self.intake = Intake(ledger, spool)
        self.retention = Retention(ledger, spool, settings)
        self._settings = settings
        self._ledger = ledger
        self._spool = spool
        self._announce = announce
        self._watcher = Watcher(ledger, spool)
        self._patience = Patience(settings.quiet_seconds, time.time())
        self._look_at = self._watch_until = 0.0

    def look_soon(self) -> None:
        self._look_at = 0.0

    def step(self) -> float:
        job_ended = self._watcher.step()
        if job_ended or self.intake.sender_left or time.time() >= self._look_at:
            self._look()
        watching = time.time() < self._watch_until or any(self._spool.jobs.glob("*.json"))
        return WATCH_SECONDS if watching else self._look_at - time.time()

    def _look(self) -> None:
        self.intake.step()
        with self._ledger.read() as session:
            query = select(StudyRow.id).where(StudyRow.due_at <= time.time()).order_by(StudyRow.due_at)
            due = session.scalars(query.limit(20)).all()
        for study_id in due:
            self.intake.step()  # a decision must rest on every image so far
            self._advance(study_id)
        if due:
            self._announce()
            self._watch_until = time.time() + LOOK_SECONDS  # an order may be about to be written
        self.retention.step()
        with self._ledger.read() as session:
            next_due_at = session.scalar(select(func.min(StudyRow.due_at)))
        self._look_at = min(next_due_at or math.inf, time.time() + LOOK_SECONDS)

    def _advance(self, study_id: int) -> None:
        try:
            with self._ledger.write() as session:
                study = session.get_one(StudyRow, study_id)
                Assembly(session, study, self.intake, self._patience, self._settings).advance()
                worklist.refresh(session, study)
                if not any(row.state in UNDECIDED for row in study.series):
                    self.intake.forget(row.id for row in study.series)
        except Exception:
            log.exception("Study %d could not be assembled; the others go on", study_id)
            with self._ledger.write() as session:
                session.get_one(StudyRow, study_id).due_at = time.time() + PAUSE_AFTER_ERROR
            with self._ledger.write() as session:
                worklist.refresh(session, session.get_one(StudyRow, study_id), stuck=True)
