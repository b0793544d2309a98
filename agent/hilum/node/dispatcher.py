"""Keeping the broker in step with the ledger. A job whose message is lost is simply sent again."""

import json
import logging
import time
from typing import Any

from kombu.exceptions import OperationalError
from redis import RedisError
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from hilum.node import durable, jobs, routing
from hilum.node.broker import Broker
from hilum.node.ledger import Ledger
from hilum.node.settings import Settings
from hilum.node.shelf import shelve
from hilum.node.spool import Spool
from hilum.node.tables import ACTIVE, JobRow, ReviewRow, SeriesRow

log = logging.getLogger(__name__)

RESEND_SECONDS = 3.0
URGENT, REVIEW, NEW, REPEAT, OLD = range(5)
_LOADS = joinedload(JobRow.series).joinedload(SeriesRow.study), joinedload(JobRow.predecessor)


class Dispatcher:
    def __init__(self, ledger: Ledger, spool: Spool, broker: Broker, settings: Settings) -> None:
        self._settings = settings
        self._ledger = ledger
        self._spool = spool
        self._broker = broker
        self._sent_at: dict[str, float] = {}
        self._reachable = self._roomy = True

    def step(self) -> float:
        now = time.time()
        claimed = {claim.name for claim in durable.visible(self._spool.claims)}
        with self._ledger.read() as session:
            active = session.scalars(select(JobRow).where(JobRow.state.in_(ACTIVE)).options(*_LOADS)).all()
            unclaimed = [job for job in active if job.name not in claimed and job.due_at <= now]
            waiting = self._next(unclaimed, running=len(claimed)) if unclaimed and self._has_room() else []
            ordered = {order.stem for order in self._spool.jobs.glob("*.json")}
            for name in ordered - {job.name for job in active}:
                self._spool.order(name).unlink(missing_ok=True)  # which also stops a worker that has it
            for job in waiting:
                if job.name not in ordered:
                    self._write_order(session, job)
                    self._sent_at.pop(job.name, None)
            names = [job.name for job in waiting]
        try:
            self._send(names, now)
        except (OperationalError, RedisError) as error:
            if self._reachable:
                log.error("The broker cannot be reached, so jobs wait in the ledger: %s", error)
            self._reachable = False
        return 0.5

    def _has_room(self) -> bool:
        had, self._roomy = self._roomy, self._spool.has_room_for_a_result()
        if had and not self._roomy:
            log.error("The disk has no room for a result, so jobs wait in the ledger")
        return self._roomy

    def _next(self, unclaimed: list[JobRow], running: int) -> list[JobRow]:
        """The broker gets only what the workers are about to take, so that the order is decided here.

        One job waits ready for the next free worker, unless a new patient might then wait for it.
        """
        chosen = [job for job in unclaimed if job.name in self._sent_at]
        idle = max(1, len(self._spool.warm_workers())) - running
        for job in sorted(unclaimed, key=lambda job: (_precedence(job), job.id)):
            if job.name not in self._sent_at and len(chosen) < idle + (_precedence(job) <= NEW):
                chosen.append(job)
        return chosen

    def _send(self, names: list[str], now: float) -> None:
        self._sent_at = {name: self._sent_at[name] for name in names if name in self._sent_at}
        overdue = [name for name, sent_at in self._sent_at.items() if now - sent_at > RESEND_SECONDS]
        lost = overdue if overdue and self._broker.depth() < len(overdue) else []
        if due := lost + [name for name in names if name not in self._sent_at]:
            self._broker.send(due)
            self._sent_at |= dict.fromkeys(due, now)
            if not self._reachable:
                log.info("The broker is back")
            self._reachable = True

    def _write_order(self, session: Session, job: JobRow) -> None:
        digests = jobs.digests(session, job.series_id)
        if jobs.inputs_of(digests) != job.inputs:
            return  # more images came, and the job is about to be cancelled
        clinical = job.clinical or {}
        order: dict[str, Any] = {
            "series": job.series_id,
            "images": digests,
            "clinical": clinical,
            "predecessor": None,
        }
        order["prior"] = job.prior
        if job.review_id:
            review = session.get_one(ReviewRow, job.review_id)
            order["review"] = {name: getattr(review, name) for name in ("verdict", "reader", "at", "masks")}
        order["setup"] = shelve(self._settings.setup(), self._spool)
        order["plugins"] = routing.recorded(job.series).plugins
        order["pdf"] = self._settings.pdf
        if (earlier := job.predecessor) and earlier.outcome:
            dicom = earlier.outcome["dicom"]
            order["predecessor"] = {**dicom["sr"], "revision": dicom["revision"]}
            if earlier.inputs == job.inputs or (job.review_id and earlier.series_id == job.series_id):
                order["floor"] = earlier.outcome["priority"]  # nothing but new images lowers a priority
        durable.write_whole(self._spool.order(job.name), json.dumps(order))


def _precedence(job: JobRow) -> int:
    """A reader waits for a correction. A sheet of old values can make many results due again."""
    study, earlier = job.series.study, job.predecessor
    if earlier and job.review_id and job.review_id != earlier.review_id:
        return REVIEW
    if study.fetched_until or study.pulled:
        return OLD
    if earlier and (earlier.inputs, earlier.prior) == (job.inputs, job.prior):
        return REPEAT
    return URGENT if (job.series.route or {}).get("urgent") else NEW
