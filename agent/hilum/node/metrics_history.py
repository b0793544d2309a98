"""Counters and histograms of everything in the ledger, each row read once.

The totals so far are kept in a file, with the place in the ledger that they reach. Without it, they are
counted again.
"""

import time
from bisect import bisect_left
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import ColumnElement, SQLColumnExpression, exists, literal, select, tuple_
from sqlalchemy.orm import Session, aliased

from hilum.analysis.priority import Priority
from hilum.analysis.stopwatch import STAGES
from hilum.node import durable, overview
from hilum.node.ledger import Ledger
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow, StudyRow

FILE_NAME = "metrics.json"
BOUNDS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 120, 300, 900, 3600)
BATCH = 2000
SECONDS_PER_SCRAPE = 2.0

Place = tuple[float, int]  # the time and the id of the last row that was counted


class Histogram(BaseModel):
    counts: Annotated[list[int], Field(min_length=len(BOUNDS) + 1, max_length=len(BOUNDS) + 1)]
    seconds: float = 0

    @classmethod
    def empty(cls) -> Histogram:
        return cls(counts=[0] * (len(BOUNDS) + 1))


class Totals(BaseModel):
    last_result: Place = (0, 0)
    last_delivery: Place = (0, 0)
    results: dict[str, int] = {}  # by priority
    stages: dict[str, Histogram] = {}
    delivered: dict[str, int] = {}  # by destination
    turnaround: dict[str, Histogram] = {}


class History:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._path = ledger.path.with_name(FILE_NAME)
        self._totals = Totals()
        with suppress(OSError, ValidationError):
            self._totals = Totals.model_validate_json(self._path.read_bytes())

    def totals(self) -> Totals | None:
        """None while a long ledger is still being read, since a climbing total would pass for traffic."""
        deadline, totals = time.monotonic() + SECONDS_PER_SCRAPE, self._totals.model_copy(deep=True)
        now = time.time(), 0  # a clock that was once ahead must not stop the count until then
        totals.last_result, totals.last_delivery = (
            min(totals.last_result, now),
            min(totals.last_delivery, now),
        )
        while True:
            with self._ledger.read() as session:
                behind = BATCH in (_count_results(session, totals), _count_deliveries(session, totals))
            if not behind or time.monotonic() >= deadline:
                break
        if totals != self._totals:
            self._totals = totals
            with suppress(OSError):  # a full disk is when metrics matter most
                durable.write_whole(self._path, totals.model_dump_json())
        return None if behind else totals


def _after(
    place: Place, moment: SQLColumnExpression[float | None], row_id: SQLColumnExpression[int]
) -> ColumnElement[bool]:
    """Both times are taken inside the transaction that writes them, so rows appear in this order."""
    return (tuple_(moment, row_id) > tuple_(*map(literal, place))) & moment.between(place[0], time.time())


def _count_results(session: Session, totals: Totals) -> int:
    waited = JobRow.started_at - JobRow.queued_at
    rows = session.execute(
        select(
            JobRow.published_at,
            JobRow.id,
            JobRow.outcome["priority"].as_string(),
            waited,
            JobRow.outcome["seconds"],
        )
        .where(_after(totals.last_result, JobRow.published_at, JobRow.id))
        .order_by(JobRow.published_at, JobRow.id)
        .limit(BATCH)
    ).all()
    for published_at, job_id, priority, queue, seconds in rows:
        totals.last_result = published_at or 0, job_id
        priority = priority or Priority.NOT_ASSESSED.value
        totals.results[priority] = totals.results.get(priority, 0) + 1
        _observe(totals.stages, "queue", queue)
        for stage in STAGES:
            _observe(totals.stages, stage, (seconds or {}).get(stage))
    return len(rows)


def _count_deliveries(session: Session, totals: Totals) -> int:
    rows = session.execute(
        select(
            DeliveryRow.delivered_at,
            DeliveryRow.id,
            DeliveryRow.destination,
            DeliveryRow.delivered_at - SeriesRow.last_at,
            _completes_its_result() & _answers_new_images(),
        )
        .join(DeliveryRow.job)
        .join(JobRow.series)
        .join(SeriesRow.study)
        .where(_after(totals.last_delivery, DeliveryRow.delivered_at, DeliveryRow.id))
        .order_by(DeliveryRow.delivered_at, DeliveryRow.id)
        .limit(BATCH)
    ).all()
    for delivered_at, delivery_id, destination, seconds, timed in rows:
        totals.last_delivery = delivered_at or 0, delivery_id
        totals.delivered[destination] = totals.delivered.get(destination, 0) + 1
        if timed:
            _observe(totals.turnaround, destination, seconds)
    return len(rows)


def _completes_its_result() -> ColumnElement[bool]:
    other = aliased(DeliveryRow)
    later = tuple_(other.delivered_at, other.id) > tuple_(DeliveryRow.delivered_at, DeliveryRow.id)
    return ~exists().where(
        other.job_id == DeliveryRow.job_id,
        other.destination == DeliveryRow.destination,
        other.state.in_(overview.OWING) | later,
    )


def _answers_new_images() -> ColumnElement[bool]:
    """A result that a review or a late value brings about says nothing of the node's speed."""
    earlier = aliased(JobRow)
    return ~StudyRow.pulled & ~exists().where(
        earlier.id == JobRow.predecessor_id, earlier.inputs == JobRow.inputs
    )


def _observe(histograms: dict[str, Histogram], label: str, seconds: float | None) -> None:
    """A time is negative if the series has been sent again since."""
    if seconds is not None and seconds >= 0:
        histogram = histograms.get(label) or histograms.setdefault(label, Histogram.empty())
        histogram.counts[bisect_left(BOUNDS, seconds)] += 1
        histogram.seconds += seconds
