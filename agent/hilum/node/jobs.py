"""A job's life in the ledger. Workers report through the spool, never through the broker."""

import json
import logging
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum.node import durable
from hilum.node.ledger import Ledger
from hilum.node.loop import back_off
from hilum.node.spool import Spool, digest_of, is_given_back
from hilum.node.tables import ACTIVE, InstanceRow, JobRow, JobState, SeriesRow, SeriesState

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
MAX_OUTAGES = 20  # a series can take the node down too, as when their container runs out of memory
MAX_EXCUSES = 10
GIVEN_BACK_SECONDS = 2
OUTCOME = (
    *("priority", "priority_reasons", "opacity_percent", "ground_glass_ml", "consolidation_ml", "findings"),
    *("warnings", "doubtful", "reach", "review", "dicom", "seconds"),
)


def digests(session: Session, series_id: int) -> list[str]:
    return sorted(session.scalars(select(InstanceRow.digest).filter_by(series_id=series_id)))


def inputs_of(digests: list[str]) -> str:
    return digest_of("".join(digests).encode())


def latest_published(series: Iterable[SeriesRow]) -> JobRow | None:
    published = (job for row in series for job in row.jobs if job.published_at)
    return max(published, key=lambda job: job.id, default=None)


def standing_result(row: SeriesRow) -> JobRow | None:
    """What the destinations hold for a series, unless another series' result has replaced it."""
    latest = latest_published([row])
    successors = (job for each in row.study.series for job in each.jobs if job.published_at)
    return None if latest is None or any(job.predecessor_id == latest.id for job in successors) else latest


def with_objects(job: JobRow) -> JobRow:
    """A study that came again after its removal has an equal result, which was not sent a second time."""
    if not (job.removed and job.outcome):
        return job
    kept = (each for each in job.series.jobs if each.outcome and "dicom" in each.outcome and not each.removed)
    fingerprint = job.outcome["dicom"]["fingerprint"]
    return next(
        (each for each in kept if each.outcome and each.outcome["dicom"]["fingerprint"] == fingerprint), job
    )


class Context(NamedTuple):
    """What shapes a result besides its images."""

    clinical: dict[str, float]
    prior: dict[str, Any] | None
    review_id: int | None

    @classmethod
    def of(cls, job: JobRow) -> Context:
        return cls(job.clinical or {}, job.prior, job.review_id)


def create(series: SeriesRow, inputs: str, context: Context, predecessor: JobRow | None) -> None:
    now = time.time()
    job = JobRow(
        name=uuid.uuid4().hex,
        patient_id=series.patient_id,
        inputs=inputs,
        **context._asdict(),
        predecessor=predecessor,
        state=JobState.QUEUED,
        queued_at=now,
        due_at=now,
    )
    series.jobs.append(job)


def start_afresh(series: SeriesRow) -> None:
    """Its published result stands until a new one replaces it."""
    for job in series.jobs:
        job.state = JobState.CANCELLED
    series.state, series.reason = SeriesState.QUEUED, None
    look_again(series)


def look_again(series: SeriesRow) -> None:
    series.study.due_at = time.time()


class Watcher:
    """Follows the claims in the spool. A claim whose lock is free, with no result, means a dead worker."""

    def __init__(self, ledger: Ledger, spool: Spool) -> None:
        self._ledger = ledger
        self._spool = spool
        self._running: set[str] = set()
        self._excused: Counter[str] = Counter()
        self._orphans = {claim for claim in durable.visible(spool.claims) if not durable.is_held(claim)}

    def step(self) -> bool:
        """Whether a job ended."""
        ended = False
        for claim in durable.visible(self._spool.claims):
            if not durable.is_held(claim):
                self._end(claim)
                ended = True
            elif claim.name not in self._running:
                with self._ledger.write() as session:
                    _start(session, claim.name)
                self._running.add(claim.name)
        return ended

    def _end(self, claim: Path) -> None:
        name, spool = claim.name, self._spool
        with self._ledger.write() as session:
            job = _start(session, name)
            if job and job.state in ACTIVE:
                try:
                    _finish(job, (spool.results / name / "result.json").read_text("utf-8"))
                except FileNotFoundError, ValueError:
                    self._account_for(job, claim)
                look_again(job.series)
            unwanted = job is not None and job.outcome is None
        for folder in (spool.results / f".{name}", *([spool.results / name] if unwanted else [])):
            shutil.rmtree(folder, ignore_errors=True)
        for path in (spool.order(name), spool.error(name), claim):
            path.unlink(missing_ok=True)
        self._running.discard(name)
        self._orphans.discard(claim)

    def _account_for(self, job: JobRow, claim: Path) -> None:
        """An attempt without a result counts against its series, unless something else explains it."""
        if (error := self._spool.error(job.name)).exists():
            _lose(job, error.read_text("utf-8"))
        elif is_given_back(claim) and self._excused[job.name] >= MAX_EXCUSES:
            _lose(job, "it kept finding no room, although the spool has some")
        elif is_given_back(claim):
            self._excused[job.name] += self._spool.has_room_for_a_result()  # a quota, say, or a full /tmp
            log.warning("Series %d: its worker was stopped, or had no room for the result", job.series_id)
            job.state, job.due_at = JobState.QUEUED, time.time() + GIVEN_BACK_SECONDS
            job.attempts -= 1
        elif claim in self._orphans:
            job.outages = (job.outages or 0) + 1
            _lose(job, "the node went down")
        else:
            _lose(job, "its worker died or ran out of time")


def _start(session: Session, name: str) -> JobRow | None:
    job = session.scalar(select(JobRow).filter_by(name=name))
    if job and job.state == JobState.QUEUED:
        job.state, job.started_at = JobState.RUNNING, time.time()
        job.attempts += 1
    return job


def outcome_of(summary: dict[str, Any]) -> dict[str, Any]:
    return {key: summary[key] for key in OUTCOME if key in summary}


def _finish(job: JobRow, result: str) -> None:
    summary = json.loads(result)
    job.state, job.reason, job.finished_at = JobState(summary["status"]), summary["reason"], time.time()
    job.outcome = outcome_of(summary)
    if any("error" in finding for finding in summary["findings"].values()):
        job.reason = "A plugin failed."


def _lose(job: JobRow, cause: str) -> None:
    log.warning("Series %d: attempt %d ended without a result", job.series_id, job.attempts)
    outages = job.outages or 0
    crashes = job.attempts - outages
    if crashes < MAX_ATTEMPTS and outages < MAX_OUTAGES:
        job.state, job.due_at = JobState.QUEUED, time.time() + back_off(crashes, 60)
    else:
        job.state, job.finished_at = JobState.FAILED, time.time()
    job.reason = f"The analysis broke off {job.attempts} times, last because {cause}."
