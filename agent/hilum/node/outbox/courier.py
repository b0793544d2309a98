"""Sending what is due, and trying again. One policy serves every kind of destination."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import aliased

from hilum.node.flags.flag import PREFIX, WITHDRAWAL, Kind, lineage
from hilum.node.ledger import Ledger
from hilum.node.loop import back_off
from hilum.node.network import UnreachableError
from hilum.node.outbox import fallback
from hilum.node.outbox.transport import RefusedError, Transport, UnansweredError, UnsupportedError
from hilum.node.spool import Spool
from hilum.node.tables import Commitment, DeliveryRow, DeliveryState, JobRow, SeriesRow

log = logging.getLogger(__name__)

MAX_REFUSALS = 10
LONGEST_PAUSE_SECONDS = 60
HEAD_START_SECONDS = 2  # the longest that a result's objects wait for its flags


class Terms(NamedTuple):
    commit_seconds: float = 0  # how long a destination that commits may take
    fallback: bool = True
    overlays: bool = False  # in place of every SEG


class Courier:
    """Serves one destination, so that a dead one holds up no other."""

    def __init__(
        self, ledger: Ledger, spool: Spool, transport: Transport, terms: Terms | None = None
    ) -> None:
        self._terms = terms or Terms()
        self._ledger = ledger
        self._spool = spool
        self._transport = transport
        self._unrecorded: int | None = None  # it has arrived, and a full disk kept that out of the ledger
        self._pending = (DeliveryRow.state == DeliveryState.PENDING) & (
            DeliveryRow.destination == transport.name
        )
        if self._terms.commit_seconds:  # what it has stored is its committer's
            self._pending &= DeliveryRow.commitment.is_(None)

    def step(self) -> float:
        self._record_arrival()
        batch, waiting = self._due()
        if not batch:
            return 0.02 if waiting else 0.5
        try:
            with self._transport.open() as send:
                for delivery_id in batch:
                    if not self._deliver(delivery_id, send):
                        break  # perhaps this very object upsets it, so the others go first next time
        except UnreachableError as error:
            self._postpone_all(str(error), batch[0])
        return 0

    def _due(self) -> tuple[list[int], bool]:
        """And whether more will be due in a moment."""
        now = time.time()
        due = select(DeliveryRow.id).join(JobRow).where(self._pending, DeliveryRow.due_at <= now)
        with self._ledger.read() as session:
            if self._transport.kind != Kind.DICOM:
                # One at a time, and the untried first, so that no new flag waits behind troubled ones.
                query = due.join(SeriesRow).where(~_behind_another_flag())
                return [*session.scalars(query.order_by(DeliveryRow.due_at, DeliveryRow.id).limit(1))], False
            rows = session.execute(
                due.add_columns(_flags_untried(now)).order_by(DeliveryRow.id).limit(30)
            ).all()
        return [delivery_id for delivery_id, waits in rows if not waits], bool(rows)

    def _deliver(self, delivery_id: int, send: Callable[[bytes], None]) -> bool:
        """Whether the destination answered."""
        try:
            if not self._offer(delivery_id, send):
                return True
        except RefusedError as error:
            self._record(delivery_id, str(error), refused=True)
        except UnansweredError as error:
            self._record(delivery_id, str(error))
            return False
        else:
            self._unrecorded = delivery_id
            self._record_arrival()
        return True

    def _offer(self, delivery_id: int, send: Callable[[bytes], None]) -> bool:
        """Whether the object itself was taken. If not, something else is owed in its place."""
        try:
            send(self._take(delivery_id))
        except UnsupportedError as error:
            if not (self._terms.fallback or self._terms.overlays):
                raise
            fallback.stand_in(self._ledger, self._spool, delivery_id, str(error))
            return False
        return True

    def _record_arrival(self) -> None:
        if self._unrecorded is not None:
            with suppress(NoResultFound):
                self._record(self._unrecorded, None)
            self._unrecorded = None

    def _take(self, delivery_id: int) -> bytes:
        with self._ledger.read() as session:
            row = session.get_one(DeliveryRow, delivery_id)
            body, path = row.body, self._spool.results / row.job.name / row.file
            overtaken = _overtaken_by(row) if body else []
        if self._terms.overlays and path.name == fallback.SEG:
            raise UnsupportedError("it is named in overlays_to")
        if overtaken:
            with self._ledger.write() as session:
                session.execute(delete(DeliveryRow).where(DeliveryRow.id.in_(overtaken)))
        if self._transport.kind != Kind.DICOM and not body:
            raise RefusedError("it was held, and has nothing to send")
        try:
            return body or path.read_bytes()
        except OSError as error:
            raise RefusedError(f"the stored result cannot be read: {error}") from None

    def _record(self, delivery_id: int, error: str | None, *, refused: bool = False) -> None:
        with self._ledger.write() as session:
            row = session.get_one(DeliveryRow, delivery_id)
            if row.state == DeliveryState.DELIVERED:
                return  # a late commitment has overtaken this try
            row.attempts += 1
            row.commitment = Commitment.DUE if error is None and self._terms.commit_seconds else None
            if row.commitment:
                row.error, row.due_at = None, time.time() + self._terms.commit_seconds
            else:
                settle(row, error, refused=refused)
            if row.state == DeliveryState.FAILED and _withdraws_nothing(row):
                session.delete(row)

    def _postpone_all(self, error: str, first_id: int) -> None:
        with self._ledger.write() as session:
            pause = back_off(session.get_one(DeliveryRow, first_id).attempts + 1, LONGEST_PAUSE_SECONDS)
            values = {"attempts": DeliveryRow.attempts + 1, "error": error, "due_at": time.time() + pause}
            session.execute(update(DeliveryRow).where(self._pending).values(values))
        log.warning("Results wait for %s: %s. The next try is in %.0f s", self._transport.name, error, pause)


def settle(row: DeliveryRow, error: str | None, *, refused: bool = False) -> None:
    """Enter how a try has ended."""
    row.refusals += refused
    row.error = error
    if error is None:
        row.state, row.delivered_at = DeliveryState.DELIVERED, time.time()
    elif row.refusals >= MAX_REFUSALS:
        row.state = DeliveryState.FAILED
    row.due_at = time.time() + back_off(row.attempts, LONGEST_PAUSE_SECONDS)
    level, verb = (logging.WARNING, "was not taken by") if error else (logging.INFO, "delivered to")
    log.log(level, "Series %d: %s %s %s", row.job.series_id, row.file, verb, row.destination)


def _flags_untried(now: float) -> ColumnElement[bool]:
    flag = aliased(DeliveryRow)
    return JobRow.published_at.between(now - HEAD_START_SECONDS, now) & exists().where(
        flag.job_id == JobRow.id,
        flag.file.startswith(PREFIX),
        flag.state == DeliveryState.PENDING,
        flag.attempts == 0,
    )


def _behind_another_flag() -> ColumnElement[bool]:
    """A refused one holds up nothing: it may be refused for the very fault that the next one mends."""
    flag, job, series = aliased(DeliveryRow), aliased(JobRow), aliased(SeriesRow)
    return exists().where(
        series.study_id == SeriesRow.study_id,
        job.series_id == series.id,
        flag.job_id == job.id,
        flag.destination == DeliveryRow.destination,
        flag.id < DeliveryRow.id,
        flag.state + "" == DeliveryState.PENDING,  # not by its index, which would scan a backlog for each row
        flag.refusals == 0,
    )


def _withdraws_nothing(row: DeliveryRow) -> bool:
    """A worklist that refused a flag, say for an unknown patient, will never take its withdrawal either."""
    taken = (each.state == DeliveryState.DELIVERED for each in _before(row))
    return row.file.startswith(WITHDRAWAL) and not any(taken)


def _overtaken_by(row: DeliveryRow) -> list[int]:
    """Refused flags that must never land after this one. A withdrawal is still owed to its own order."""
    owed = (each for each in _before(row) if each.state != DeliveryState.DELIVERED)
    return [each.id for each in owed if not each.file.startswith(WITHDRAWAL)]


def _before(row: DeliveryRow) -> list[DeliveryRow]:
    """What the results that this one replaces have for the same destination."""
    earlier = (each for job in lineage(row.job.predecessor) for each in job.deliveries)
    return [each for each in earlier if each.destination == row.destination]
