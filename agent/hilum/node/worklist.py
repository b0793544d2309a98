"""The worklist's lines: one for each patient's study, kept in step with its series."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from anyascii import anyascii
from sqlalchemy import ColumnElement, and_, func, select, true
from sqlalchemy.orm import Session, joinedload, selectinload

from hilum.analysis.priority import Priority
from hilum.imaging.errors import UnreadableError
from hilum.imaging.header import read_header
from hilum.node import jobs, overview, reviews
from hilum.node.intake import name_patient, patient_in
from hilum.node.ledger import Ledger
from hilum.node.spool import Spool
from hilum.node.tables import (
    UNDECIDED,
    DeliveryRow,
    DeliveryState,
    EntryRow,
    InstanceRow,
    JobRow,
    ReviewRow,
    SeriesRow,
    SeriesState,
    StudyRow,
)

# What Hilum could not assess comes before what it found no reason to raise.
RANKS = (Priority.URGENT, Priority.HIGH, Priority.NOT_ASSESSED, Priority.ROUTINE)
STATES = ("under_way", "analysed", "declined", "failed")
SHELVES = {"open": ["open"], "reviewed": ["reviewed"], "all": ["open", "prior", "reviewed"]}
UNDELIVERED = (
    select(SeriesRow.study_id)
    .join(JobRow)
    .join(DeliveryRow)
    .where(DeliveryRow.state.in_(overview.OWING), DeliveryRow.error.is_not(None))
)


def series_of(entry: EntryRow) -> list[SeriesRow]:
    return _by_patient(entry.series.study)[patient_in(entry.series)]


def _by_patient(study: StudyRow) -> dict[tuple[str, ...], list[SeriesRow]]:
    """An anonymiser can give two patients one study UID."""
    groups = defaultdict(list)
    for row in study.series:
        groups[patient_in(row)].append(row)
    return groups


def refresh(session: Session, study: StudyRow, *, stuck: bool = False) -> None:
    spare = list(session.scalars(select(EntryRow).filter_by(study_id=study.id).order_by(EntryRow.id)))
    for rows in _by_patient(study).values():
        entry = next((each for each in spare if each.series in rows), None)
        if entry:
            spare.remove(entry)
        session.add(entry := _filled(session, entry or EntryRow(study_id=study.id), rows))
        entry.trouble |= stuck
    for entry in spare:  # its series have come again under another patient of this study
        session.delete(entry)


def _filled(session: Session, entry: EntryRow, rows: list[SeriesRow]) -> EntryRow:
    job = jobs.latest_published(row for row in rows if jobs.standing_result(row))
    failed = [row for row in rows if row.state == SeriesState.FAILED]
    busy = [row for row in rows if row.state in UNDECIDED]

    def size(row: SeriesRow) -> tuple[bool, int]:
        images = session.scalar(select(func.count()).where(InstanceRow.series_id == row.id))
        return bool(row.jobs), images or 0

    lead = job.series if job else max(failed or busy or rows, key=size)
    review = reviews.latest(session, job) if job else None
    held = job and any(each.state == DeliveryState.HELD for each in job.deliveries)
    words = (lead.patient_id, lead.patient_name, lead.accession_number, lead.description)
    if busy:
        entry.seen_by = None
    done = job and review and not _raised_since(review, job)
    done = done and review and all(_failed_at(row) < review.at for row in failed)
    entry.series, entry.review = lead, review
    entry.state = "analysed" if job else "failed" if failed else "under_way" if busy else "declined"
    entry.rank = RANKS.index(_priority(job))
    entry.trouble = bool(failed or held or (lead.state == SeriesState.ANALYSED and lead.reason))
    put_away = done if job else entry.seen_by
    entry.shelf = "reviewed" if put_away else "prior" if lead.study.fetched_until else "open"
    entry.received_at = min(row.first_at for row in rows)
    entry.text = searchable(" ".join(filter(None, (*words, lead.study.study_instance_uid))))
    return entry


def _priority(job: JobRow | None) -> Priority:
    return Priority(job.outcome["priority"] if job and job.outcome else Priority.NOT_ASSESSED)


def _raised_since(review: ReviewRow, job: JobRow) -> bool:
    """A prior or a clinical value can raise a study that was put away."""
    results = (each for each in job.series.jobs if each.published_at and each.review_id == review.id)
    return _priority(job).height > _priority(next(results, review.job)).height


def _failed_at(row: SeriesRow) -> float:
    return max([row.last_at, *(job.finished_at or 0 for job in row.jobs)])


def searchable(text: str) -> str:
    return anyascii(text).lower().replace("^", " ").replace(",", " ")


@dataclass(frozen=True)
class Query:
    view: str = "open"
    words: str = ""
    priorities: Sequence[Priority] = ()
    states: Sequence[str] = ()
    trouble: bool = False
    since: float = 0
    limit: int = 50
    offset: int = 0


@dataclass
class Counts:
    total: int = 0
    older: int = 0
    trouble: int = 0
    priority: dict[Priority, int] = field(default_factory=lambda: dict.fromkeys(RANKS, 0))
    state: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATES, 0))


def search(session: Session, query: Query) -> tuple[Sequence[EntryRow], Counts]:
    """Open studies come by priority and then by waiting time, and the other views newest first."""
    found: list[ColumnElement[bool]] = [EntryRow.shelf.in_(SHELVES[query.view])]
    found += [func.instr(EntryRow.text, word) > 0 for word in searchable(query.words).split()]
    recent, undelivered = EntryRow.received_at >= query.since, EntryRow.study_id.in_(UNDELIVERED)
    ranks = [RANKS.index(each) for each in query.priorities or RANKS]
    states = query.states or STATES
    chosen = and_(
        recent,
        EntryRow.rank.in_(ranks),
        EntryRow.state.in_(states),
        EntryRow.trouble | undelivered if query.trouble else true(),
    )
    counts = Counts()
    groups: Any = (EntryRow.shelf, EntryRow.rank, EntryRow.state, EntryRow.trouble)
    tally: Any = select(*groups, func.count(), func.count().filter(recent)).where(*found).group_by(*groups)
    late = {}
    if session.scalar(UNDELIVERED.limit(1)):  # rarely, and testing each line for it doubles the time
        late = {tuple(row[:4]): row[-1] for row in session.execute(tally.where(undelivered))}
    rows: Any = session.execute(tally)
    for shelf, rank, state, trouble, every, fresh in rows:
        troubled = fresh if trouble else late.get((shelf, rank, state, trouble), 0)
        if rank in ranks and state in states:
            counts.total += troubled if query.trouble else fresh
        counts.older += every - fresh
        counts.trouble += troubled
        counts.priority[RANKS[rank]] += fresh
        counts.state[state] += fresh
    if counts.total <= query.offset:
        return [], counts
    order: Any = (
        (EntryRow.rank, EntryRow.received_at) if query.view == "open" else (EntryRow.received_at.desc(),)
    )
    page = select(EntryRow.id).where(*found, chosen).order_by(*order, EntryRow.id)
    ids = session.scalars(page.limit(query.limit).offset(query.offset)).all()
    siblings = joinedload(EntryRow.series).joinedload(SeriesRow.study).selectinload(StudyRow.series)
    loads = (
        siblings.selectinload(SeriesRow.jobs).selectinload(JobRow.deliveries),
        selectinload(EntryRow.review),
    )
    lines = select(EntryRow).where(EntryRow.id.in_(ids)).options(*loads).order_by(*order, EntryRow.id)
    return session.scalars(lines).all(), counts


def reason_of(entry: EntryRow) -> str | None:
    """Of its leading series, and of any other that failed."""
    others = [row for row in series_of(entry) if row.state == SeriesState.FAILED and row is not entry.series]
    reasons = [
        overview.condition(entry.series)[1],
        *(f"Series {row.number} failed: {row.reason}" for row in others),
    ]
    return " ".join(filter(None, reasons)) or None


class Backfill:
    """Gives lines to the studies of a ledger from before the worklist, the newest first."""

    def __init__(self, ledger: Ledger, spool: Spool) -> None:
        self._ledger, self._spool = ledger, spool
        with ledger.read() as session:
            unnamed = select(SeriesRow.study_id).where(SeriesRow.patient_name.is_(None))
            self._left = sorted(set(session.scalars(unnamed)))

    def step(self) -> float:
        if not self._left:
            return 3600
        with self._ledger.write() as session:
            for study_id in self._left[-20:]:
                study = session.get_one(StudyRow, study_id)
                for row in (row for row in study.series if row.patient_name is None):
                    digest = session.scalar(select(InstanceRow.digest).filter_by(series_id=row.id).limit(1))
                    row.patient_name = ""
                    with suppress(UnreadableError, OSError):
                        name_patient(row, read_header(self._spool.image(row.id, str(digest))))
                    for job in (job for job in row.jobs if job.published_at):
                        with suppress(OSError, ValueError):
                            job.outcome = self._outcome(job) | (job.outcome or {})
                refresh(session, study)
        del self._left[-20:]
        return 0.05

    def _outcome(self, job: JobRow) -> dict[str, Any]:
        """Such a result has its doubts only among its warnings, so any other warning counts as one."""
        summary = json.loads((self._spool.results / job.name / "result.json").read_text("utf-8"))
        doubtful = any(not each.startswith("Incomplete") for each in summary["warnings"])
        return {"doubtful": doubtful} | jobs.outcome_of(summary)
