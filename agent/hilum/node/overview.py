"""What an administrator sees of the ledger, and how they ask for another try."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hilum.analysis.priority import Priority
from hilum.node import jobs
from hilum.node.ledger import LedgerError
from hilum.node.tables import (
    DeliveryRow,
    DeliveryState,
    InstanceRow,
    JobRow,
    JobState,
    SeriesRow,
    SeriesState,
)

OWED = SeriesRow.id.in_(
    select(JobRow.series_id).join(DeliveryRow).where(DeliveryRow.state != DeliveryState.DELIVERED)
)
PLUGIN_FAILED = (SeriesRow.state == SeriesState.ANALYSED) & SeriesRow.reason.is_not(None)
TROUBLED = (SeriesRow.state == SeriesState.FAILED) | PLUGIN_FAILED | OWED
REPEATABLE = (SeriesState.ANALYSED, SeriesState.DECLINED)


def list_series(session: Session, limit: int) -> list[dict[str, Any]]:
    """The latest series, and older ones that failed or are undelivered, oldest first."""
    newest = select(SeriesRow).order_by(SeriesRow.last_at.desc()).limit(limit)
    rows = {*session.scalars(newest), *session.scalars(newest.where(TROUBLED))}
    return [_describe(session, row) for row in sorted(rows, key=lambda row: (row.last_at, row.id))]


def _describe(session: Session, row: SeriesRow) -> dict[str, Any]:
    live = [job for job in row.jobs if job.state != JobState.CANCELLED]
    job = live[-1] if live else None
    standing = _standing_result(row)
    outcome = (standing.outcome if standing else None) or {}
    deliveries = [each for job in row.jobs for each in job.deliveries]
    owed = [each for each in deliveries if each.state != DeliveryState.DELIVERED]

    state, reasons = row.state, [row.reason]
    if state == SeriesState.QUEUED and job:
        state, reasons = "analysing" if job.state == JobState.RUNNING else state, [job.reason]
    elif state == SeriesState.ANALYSED:
        reasons = [*outcome.get("warnings", [])]
        if any(each.state == DeliveryState.FAILED for each in owed):
            state = "undeliverable"
        elif deliveries:
            state = "delivering" if owed else "delivered"
    if trouble := next((each for each in owed if each.error), None):
        reasons.insert(0, f"{trouble.file} is not at {trouble.destination}: {trouble.error}.")
    if standing and row.state != SeriesState.ANALYSED:
        reasons.append("Its earlier result stands.")
    for other in sorted({job.patient_id for job in row.jobs if job.published_at} - {row.patient_id}):
        reasons.append(f"An earlier result went out under the patient id {other!r}: remove it from the PACS.")

    return {
        "id": row.id,
        "state": state,
        "reason": " ".join(filter(None, reasons)) or None,
        "priority": outcome.get("priority", Priority.NOT_ASSESSED),
        "opacity_percent": outcome.get("opacity_percent"),
        "patient_id": row.patient_id,
        "accession_number": row.accession_number,
        "study_instance_uid": row.study.study_instance_uid,
        "series_instance_uid": row.series_instance_uid,
        "series_number": row.number,
        "series_description": row.description,
        "sender": row.sender,
        "images": session.scalar(select(func.count()).where(InstanceRow.series_id == row.id)),
        "received_at": row.last_at,
        "started_at": job.started_at if job else None,
        "attempts": job.attempts if job else 0,
        "seconds": outcome.get("seconds", {}),
        "results": [f"spool/results/{job.name}" for job in row.jobs if job.published_at],
        "deliveries": [
            {
                name: getattr(each, name)
                for name in ("destination", "file", "state", "attempts", "delivered_at", "error")
            }
            for each in deliveries
        ],
    }


def _standing_result(row: SeriesRow) -> JobRow | None:
    """What the destinations hold for a series, unless another series' result has replaced it."""
    latest = jobs.latest_published([row])
    successors = (job for each in row.study.series for job in each.jobs if job.published_at)
    return None if any(job.predecessor is latest for job in successors) else latest


def retry(session: Session, series_ids: Sequence[int]) -> tuple[int, int]:
    """Try the given series again, or all that are in trouble. Returns counts of analyses and deliveries."""
    wanted = SeriesRow.id.in_(series_ids) if series_ids else TROUBLED
    rows = session.scalars(select(SeriesRow).where(wanted)).all()
    if unknown := set(series_ids) - {row.id for row in rows}:
        raise LedgerError(f"There is no series {min(unknown)}. `hilum status` shows the numbers.")
    analyses = deliveries = 0
    for row in rows:
        every = [each for job in row.jobs for each in job.deliveries]
        owed = [each for each in every if each.state != DeliveryState.DELIVERED]
        for delivery in owed:
            delivery.state, delivery.refusals, delivery.due_at = DeliveryState.PENDING, 0, 0
        deliveries += len(owed)
        if row.state == SeriesState.FAILED or (not owed and row.state in REPEATABLE):
            if series_ids and not owed and (standing := _standing_result(row)):
                for delivery in standing.deliveries:  # so that even an unchanged result goes out again
                    session.delete(delivery)
            jobs.start_afresh(row)
            analyses += 1
    return analyses, deliveries
