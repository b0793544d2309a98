"""Keeping the broker in step with the ledger. A job whose message is lost is simply sent again."""

import json
import logging
import time

from kombu.exceptions import OperationalError
from redis import RedisError
from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum.node import durable, jobs
from hilum.node.broker import Broker
from hilum.node.ledger import Ledger
from hilum.node.settings import Settings
from hilum.node.shelf import shelve
from hilum.node.spool import Spool
from hilum.node.tables import ACTIVE, JobRow

log = logging.getLogger(__name__)

RESEND_SECONDS = 3.0
MAX_REPEATS = 2


class Dispatcher:
    def __init__(self, ledger: Ledger, spool: Spool, broker: Broker, settings: Settings) -> None:
        self._settings = settings
        self._ledger = ledger
        self._spool = spool
        self._broker = broker
        self._sent_at: dict[str, float] = {}
        self._reachable = True

    def step(self) -> float:
        now = time.time()
        claimed = {claim.name for claim in durable.visible(self._spool.claims)}
        with self._ledger.read() as session:
            active = session.scalars(select(JobRow).where(JobRow.state.in_(ACTIVE)).order_by(JobRow.id)).all()
            # A sheet of old values can make many results due again, and new patients must not wait for those.
            held = set(
                [job for job in active if job.predecessor and job.predecessor.inputs == job.inputs][
                    MAX_REPEATS:
                ]
            )
            waiting = [
                job for job in active if job.name not in claimed and job.due_at <= now and job not in held
            ]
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
        order = {"series": job.series_id, "images": digests, "clinical": clinical, "predecessor": None}
        order["setup"] = shelve(self._settings.setup(), self._spool)
        if (earlier := job.predecessor) and earlier.outcome:
            dicom = earlier.outcome["dicom"]
            order["predecessor"] = {**dicom["sr"], "revision": dicom["revision"]}
            if earlier.inputs == job.inputs:
                order["floor"] = earlier.outcome["priority"]  # nothing but new images lowers a priority
        durable.write_whole(self._spool.order(job.name), json.dumps(order))
