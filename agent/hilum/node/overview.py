"""What an administrator sees of the ledger, and how they ask for another try."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hilum.analysis.priority import Priority
from hilum.node import flags, jobs, routing
from hilum.node.ledger import LedgerError
from hilum.node.tables import (
    UNDECIDED,
    DeliveryRow,
    DeliveryState,
    InstanceRow,
    JobRow,
    JobState,
    SeriesRow,
    SeriesState,
)

OWING = (DeliveryState.PENDING, DeliveryState.FAILED)
OWED = SeriesRow.id.in_(select(JobRow.series_id).join(DeliveryRow).where(DeliveryRow.state.in_(OWING)))
PLUGIN_FAILED = (SeriesRow.state == SeriesState.ANALYSED) & SeriesRow.reason.is_not(None)
FAULTY = (SeriesRow.state == SeriesState.FAILED) | PLUGIN_FAILED
TROUBLED = FAULTY | OWED
REPEATABLE = (SeriesState.ANALYSED, SeriesState.DECLINED)
HOLDERS = "holders"  # a key in a job's outcome


def list_series(session: Session, limit: int) -> list[dict[str, Any]]:
    """The latest series, and older ones that failed or are undelivered, oldest first."""
    newest = select(SeriesRow).order_by(SeriesRow.last_at.desc()).limit(limit)
    rows = {*session.scalars(newest), *session.scalars(newest.where(TROUBLED))}
    return [describe(session, row) for row in sorted(rows, key=lambda row: (row.last_at, row.id))]


def list_troubled(session: Session, limit: int) -> list[dict[str, Any]]:
    """The newest first. Held flags count, and objects that are simply on their way do not."""
    stuck = DeliveryRow.state.in_([*OWING, DeliveryState.HELD]), DeliveryRow.error.is_not(None)
    troubled = FAULTY | SeriesRow.id.in_(select(JobRow.series_id).join(DeliveryRow).where(*stuck))
    rows = session.scalars(select(SeriesRow).where(troubled).order_by(SeriesRow.id.desc()).limit(limit))
    return [describe(session, row) for row in rows.all()]


def queue(session: Session) -> dict[str, int]:
    """How many series are at each step before their result."""
    states = (
        select(SeriesRow.state, func.count()).where(SeriesRow.state.in_(UNDECIDED)).group_by(SeriesRow.state)
    )
    counts = dict.fromkeys(map(str, UNDECIDED), 0) | dict(session.execute(states).all())
    running = session.scalar(select(func.count()).where(JobRow.state == JobState.RUNNING)) or 0
    return counts | {"queued": max(0, counts["queued"] - running), "analysing": running}


def condition(row: SeriesRow) -> tuple[str, str | None]:
    """Its state as users see it, and why."""
    job, standing = _live_job(row), jobs.standing_result(row)
    deliveries = [each for job in row.jobs for each in job.deliveries]
    owed = [each for each in deliveries if each.state in OWING]

    state, reasons = row.state, [row.reason]
    if state == SeriesState.QUEUED and job:
        state, reasons = "analysing" if job.state == JobState.RUNNING else state, [job.reason]
    elif state == SeriesState.ANALYSED:
        reasons = [*(standing.outcome if standing and standing.outcome else {}).get("warnings", [])]
        if any(each.state == DeliveryState.FAILED for each in owed):
            state = "undeliverable"
        elif any(each.state != DeliveryState.HELD for each in deliveries):
            state = "delivering" if owed else "delivered"
    if trouble := next((each for each in owed if each.error), None):
        reasons.insert(0, f"{trouble.file} is not at {trouble.destination}: {trouble.error}.")
    if row.removed:
        reasons.append("Its images have been removed.")
    if standing and row.state != SeriesState.ANALYSED:
        reasons.append("Its earlier result stands.")
    for other in sorted({job.patient_id for job in row.jobs if job.published_at} - {row.patient_id}):
        reasons.append(f"An earlier result went out under the patient id {other!r}: remove it from the PACS.")
    return state, " ".join(filter(None, reasons)) or None


def _live_job(row: SeriesRow) -> JobRow | None:
    return next((job for job in reversed(row.jobs) if job.state != JobState.CANCELLED), None)


def describe(session: Session, row: SeriesRow) -> dict[str, Any]:
    job, standing = _live_job(row), jobs.standing_result(row)
    outcome = (standing.outcome if standing else None) or {}
    deliveries = [each for job in row.jobs for each in job.deliveries]
    state, reason = condition(row)
    if held := next((each for each in deliveries if each.state == DeliveryState.HELD), None):
        reason = f"Its flag is held: {(held.error or '').rstrip('.')}. {reason or ''}".strip()
    if standing:
        reason = " ".join(filter(None, [reason, *_on_delivery(standing)])) or None
    if state == SeriesState.DECLINED and row.returned:
        last = row.returned[-1]
        state, reason = {None: "waiting", True: "correction", False: state}[last.taken], last.reason

    return {
        "id": row.id,
        "state": state,
        "reason": reason,
        "priority": outcome.get("priority", Priority.NOT_ASSESSED),
        "opacity_percent": outcome.get("opacity_percent"),
        "patient_id": row.patient_id,
        "accession_number": row.accession_number,
        "study_instance_uid": row.study.study_instance_uid,
        "series_instance_uid": row.series_instance_uid,
        "series_number": row.number,
        "series_description": row.description,
        "sender": row.sender,
        "route": routing.recorded(row).model_dump(mode="json"),
        "images": session.scalar(select(func.count()).where(InstanceRow.series_id == row.id)),
        "received_at": row.last_at,
        "started_at": job.started_at if job else None,
        "attempts": job.attempts if job else 0,
        "seconds": outcome.get("seconds", {}),
        "results": [f"spool/results/{job.name}" for job in row.jobs if job.published_at],
        "deliveries": [
            {
                name: getattr(each, name)
                for name in (
                    "destination",
                    "file",
                    "state",
                    "attempts",
                    "delivered_at",
                    "error",
                    "commitment",
                )
            }
            for each in deliveries
        ],
    }


def _on_delivery(job: JobRow) -> list[str]:
    """What is no fault, and yet not what every destination gets."""
    replaced = (each for each in job.deliveries if each.state == DeliveryState.REPLACED)
    notes = [f"{each.file} is not at {each.destination}: {each.error}." for each in replaced]
    waiting = {each.destination for each in job.deliveries if each.commitment and each.state in OWING}
    notes += [f"{name} has yet to commit to keeping what it has stored." for name in sorted(waiting)]
    route = routing.recorded(job.series)
    if route.send_to is not None and not any(each.file.endswith(".dcm") for each in job.deliveries):
        notes.append("Routing sends it to no PACS.")
    return notes


def holders_of(job: JobRow) -> set[str]:
    """The destinations that have a result or are owed it, also if a retry has struck out its deliveries."""
    return {each.destination for each in job.deliveries} | {*(job.outcome or {}).get(HOLDERS, ())}


def retry(session: Session, series_ids: Sequence[int]) -> tuple[int, int]:
    """Try the given series again, or all that are in trouble. Returns counts of analyses and deliveries."""
    wanted = SeriesRow.id.in_(series_ids) if series_ids else TROUBLED
    rows = session.scalars(select(SeriesRow).where(wanted)).all()
    if unknown := set(series_ids) - {row.id for row in rows}:
        raise LedgerError(f"There is no series {min(unknown)}. `hilum status` shows the numbers.")
    if gone := [row.id for row in rows if row.removed]:
        raise LedgerError(f"The images of series {min(gone)} have been removed. Send the study again.")
    analyses = deliveries = 0
    for row in rows:
        every = [each for job in row.jobs for each in job.deliveries]
        owed = [each for each in every if each.state in OWING]
        for delivery in owed:
            delivery.state, delivery.refusals, delivery.due_at = DeliveryState.PENDING, 0, 0
        deliveries += len(owed)
        if row.state == SeriesState.FAILED or (not owed and row.state in REPEATABLE):
            if series_ids and not owed and (standing := jobs.standing_result(row)):
                standing.outcome = (standing.outcome or {}) | {HOLDERS: sorted(holders_of(standing))}
                for delivery in standing.deliveries:  # so that even an unchanged result goes out again
                    if not delivery.file.startswith(flags.PREFIX):
                        session.delete(delivery)
            jobs.start_afresh(row)
            analyses += 1
    return analyses, deliveries
