"""Delivering results by C-STORE. A retry sends the stored object again, so its UIDs never change."""

import logging
import time
from collections.abc import Sequence

from pydicom import Dataset, dcmread, uid
from pynetdicom.association import Association
from pynetdicom.presentation import build_context
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hilum.imaging.dicomfile import reading
from hilum.imaging.errors import UnreadableError
from hilum.node import network
from hilum.node.ledger import Ledger
from hilum.node.loop import back_off
from hilum.node.settings import Destination
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, DeliveryState, JobRow

log = logging.getLogger(__name__)

FILES = ("key.dcm", "seg.dcm", "sr.dcm")  # the picture first, and the SEG before the SR that refers to it
MAX_REFUSALS = 10
LONGEST_PAUSE_SECONDS = 60
CONTEXTS = [
    build_context(sop_class, syntax)
    for sop_class in (uid.SecondaryCaptureImageStorage, uid.SegmentationStorage, uid.ComprehensiveSRStorage)
    for syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
]


class RefusedError(Exception):
    """The fault lies with one object, so others may still get through."""


def enqueue(job: JobRow, destinations: Sequence[Destination], files: Sequence[str] = FILES) -> None:
    known = {(row.destination, row.file) for row in job.deliveries}
    for destination in map(str, destinations):
        for file in files:
            if (destination, file) not in known:
                row = DeliveryRow(destination=destination, file=file, state=DeliveryState.PENDING, due_at=0)
                job.deliveries.append(row)


def readdress(session: Session, destinations: Sequence[Destination]) -> None:
    """What is owed to a destination that has left the configuration, say for a typo, goes to those in it."""
    owed = select(DeliveryRow).where(
        DeliveryRow.state != DeliveryState.DELIVERED, DeliveryRow.destination.not_in(map(str, destinations))
    )
    for row in session.scalars(owed.order_by(DeliveryRow.id)).all() if destinations else ():
        enqueue(row.job, destinations, [row.file])
        session.delete(row)


class Courier:
    """Serves one destination, so that a dead one holds up no other."""

    def __init__(self, ledger: Ledger, spool: Spool, ae_title: str, destination: Destination) -> None:
        self._ledger = ledger
        self._spool = spool
        self._ae_title = ae_title
        self._destination = destination
        self._pending = (DeliveryRow.state == DeliveryState.PENDING) & (
            DeliveryRow.destination == str(destination)
        )

    def step(self) -> float:
        with self._ledger.read() as session:
            query = select(DeliveryRow.id, DeliveryRow.file, DeliveryRow.attempts, JobRow.name).join(JobRow)
            due = query.where(self._pending, DeliveryRow.due_at <= time.time()).order_by(DeliveryRow.id)
            batch = session.execute(due.limit(30)).all()
        if not batch:
            return 0.5
        try:
            association = network.associate(self._ae_title, self._destination, CONTEXTS)
        except network.UnreachableError as error:
            self._postpone_all(str(error), batch[0].attempts + 1)
            return 0
        try:
            for row in batch:
                try:
                    _store(association, self._load(row.name, row.file))
                except RefusedError as error:
                    self._record(row.id, str(error), refused=True)
                except network.UnreachableError as error:
                    # Perhaps this very object upsets it, so the others go first next time.
                    self._record(row.id, str(error))
                    break
                else:
                    self._record(row.id, None)
        finally:
            association.release()
        return 0

    def _load(self, job: str, file: str) -> Dataset:
        try:
            with reading(file):
                return dcmread(self._spool.results / job / file)
        except (UnreadableError, OSError) as error:
            raise RefusedError(f"the stored result cannot be read: {error}") from None

    def _record(self, delivery_id: int, error: str | None, *, refused: bool = False) -> None:
        with self._ledger.write() as session:
            row = session.get_one(DeliveryRow, delivery_id)
            row.attempts += 1
            row.refusals += refused
            row.error = error
            if error is None:
                row.state, row.delivered_at = DeliveryState.DELIVERED, time.time()
            elif row.refusals >= MAX_REFUSALS:
                row.state = DeliveryState.FAILED
            row.due_at = time.time() + back_off(row.attempts, LONGEST_PAUSE_SECONDS)
            level, verb = (logging.WARNING, "was not taken by") if error else (logging.INFO, "delivered to")
            log.log(level, "Series %d: %s %s %s", row.job.series_id, row.file, verb, self._destination)

    def _postpone_all(self, error: str, attempts: int) -> None:
        pause = back_off(attempts, LONGEST_PAUSE_SECONDS)
        log.warning("Results wait for %s: %s. The next try is in %.0f s", self._destination, error, pause)
        with self._ledger.write() as session:
            values = {"attempts": DeliveryRow.attempts + 1, "error": error, "due_at": time.time() + pause}
            session.execute(update(DeliveryRow).where(self._pending).values(values))


def _store(association: Association, dataset: Dataset) -> None:
    if not any(context.abstract_syntax == dataset.SOPClassUID for context in association.accepted_contexts):
        raise RefusedError(f"it does not accept {dataset.SOPClassUID.name}")
    response = association.send_c_store(dataset) if association.is_established else Dataset()
    if "Status" not in response:
        raise network.UnreachableError("it broke off without an answer")
    if code_to_category(response.Status) not in (STATUS_SUCCESS, STATUS_WARNING):
        answer = f"it answered 0x{response.Status:04X} {response.get('ErrorComment', '')}".strip()
        out_of_resources = response.Status >> 8 == 0xA7
        raise network.UnreachableError(answer) if out_of_resources else RefusedError(answer)
