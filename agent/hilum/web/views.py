"""From the ledger's rows to what the API says of a study."""

import json
from contextlib import suppress
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum.analysis import change
from hilum.analysis.findings import text_of
from hilum.node import flags, jobs, overview, reviews, worklist
from hilum.node.service import Node
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import (
    UNDECIDED,
    EntryRow,
    FetchRow,
    JobRow,
    ReviewRow,
    SeriesRow,
    SeriesState,
    StudyRow,
)
from hilum.web.schemas import Edition, Entry, Finding, Review, Study


def entry(row: EntryRow, settings: Settings) -> Entry:
    series = row.series
    job = jobs.standing_result(series)
    outcome = (job and job.outcome) or {}
    findings = dict(outcome.get("findings", {}))
    since = findings.pop(change.NAME, {})
    flag = job and flags.state_of(job, settings)
    owed = (each for job in series.jobs for each in job.deliveries if each.state in overview.OWING)
    return Entry.model_validate(
        {
            "id": row.id,
            "priority": worklist.RANKS[row.rank],
            "state": row.state,
            "reason": worklist.reason_of(row),
            "trouble": row.trouble or any(each.error for each in owed),
            "received_at": row.received_at,
            "studied_at": series.studied_at,
            "patient_id": series.patient_id,
            "patient_name": series.patient_name or "",
            "birth_date": series.birth_date or "",
            "sex": series.sex or "",
            "accession_number": series.accession_number,
            "study_instance_uid": series.study.study_instance_uid,
            "description": series.description,
            "opacity_percent": outcome.get("opacity_percent"),
            "change": since.get("value"),
            "findings": [_finding(*each) for each in findings.items()],
            "flag": flag and dict(zip(("state", "reason"), flag, strict=True)),
            "review": row.review and _review(row.review),
            "seen_by": None if job else row.seen_by,
            "fetched": bool(series.study.fetched_until),
            "result": job and job.id,
        }
    )


def _finding(plugin: str, values: dict[str, Any]) -> Finding:
    label, flag = values.get("label", plugin), values.get("flag", False)
    return Finding(plugin=plugin, label=label, text=text_of(values), flag=flag, failed="error" in values)


def _review(row: ReviewRow) -> Review:
    return Review.model_validate(row, from_attributes=True)


def study(session: Session, row: EntryRow, node: Node) -> Study:
    lead, rows = row.series, worklist.series_of(row)
    job, version = jobs.standing_result(lead), reviews.version_of(session, lead)
    published = sorted(
        (job for each in rows for job in each.jobs if job.published_at), key=lambda job: job.id
    )
    fetch = session.get(FetchRow, lead.id)
    reissuing = bool(job) and version is None and lead.state == SeriesState.ANALYSED and not lead.removed
    return Study(
        **dict(entry(row, node.settings)),
        version=version,
        updating=reissuing or any(each.state in UNDECIDED for each in rows),
        summary=summary(node.spool, job) if job else None,
        editions=[_edition(node.spool, each) for each in published],
        reviews=sorted(
            (_review(review) for each in rows for review in each.reviews), key=lambda each: each.at
        ),
        series=[overview.describe(session, each) for each in rows],
        prior=_prior(session, job.prior) if job and job.prior else None,
        prior_note=fetch.note if fetch else None,
    )


def summary(spool: Spool, job: JobRow) -> dict[str, Any] | None:
    """Without the findings in shadow, which must not sway a reader."""
    with suppress(FileNotFoundError):
        whole = json.loads((spool.results / job.name / "result.json").read_text("utf-8"))
        return {key: value for key, value in whole.items() if key != "shadow"}
    return None


def _edition(spool: Spool, job: JobRow) -> Edition:
    outcome = job.outcome or {}
    return Edition(
        result=job.id,
        revision=outcome["dicom"]["revision"],
        published_at=job.published_at or 0,
        review=(outcome.get("review") or {}).get("verdict"),
        files=files(spool, job),
    )


def files(spool: Spool, job: JobRow) -> list[str]:
    return sorted(path.name for path in (spool.results / job.name).glob("*") if path.name != "thumbnail.jpg")


def _prior(session: Session, prior: dict[str, Any]) -> int | None:
    entries = select(EntryRow.id).join(EntryRow.series).join(StudyRow, StudyRow.id == EntryRow.study_id)
    return session.scalar(
        entries.where(
            StudyRow.study_instance_uid == prior["study_instance_uid"],
            SeriesRow.series_instance_uid == prior["series_instance_uid"],
        )
    )
