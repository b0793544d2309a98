"""Readers' reviews in the ledger. One that changes the result makes the node issue a new one."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum.analysis.findings import one_line
from hilum.analysis.review import Verdict
from hilum.node import jobs
from hilum.node.spool import digest_of
from hilum.node.tables import InstanceRow, JobRow, ReviewRow, SeriesRow, SeriesState

MAX_NAME = 64  # of a DICOM person


class ConflictError(Exception):
    """The result is no longer the one that the reader saw."""


def images_of(session: Session, row: SeriesRow) -> str:
    identities = session.scalars(select(InstanceRow.identity).filter_by(series_id=row.id))
    return digest_of("\n".join(sorted(identities)).encode())


def of_images(session: Session, row: SeriesRow) -> list[ReviewRow]:
    """Those that still hold: more slices make another scan."""
    images = row.reviews and images_of(session, row)
    return [each for each in row.reviews if each.images == images]


def governing(session: Session, row: SeriesRow) -> ReviewRow | None:
    """The review that the series' result must carry out."""
    return next((each for each in reversed(of_images(session, row)) if each.reissues), None)


def latest(session: Session, job: JobRow) -> ReviewRow | None:
    """Of a standing result. An acceptance does not hold for automatic masks that another segmenter made."""
    review = next(reversed(of_images(session, job.series)), None)
    if review and review.verdict == Verdict.ACCEPTED and not review.masks:
        seen, now = ((each.outcome or {}).get("opacity_percent") for each in (review.job, job))
        return review if seen == now else None
    return review


def by_reader(opinions: Iterable[ReviewRow], name: str) -> dict[str, Any]:
    """Each reader's latest label or CO-RADS category."""
    return {each.reader: value for each in opinions if (value := getattr(each, name)) is not None}


def version_of(session: Session, row: SeriesRow) -> str | None:
    """It changes with the masks and with a rejection, but not with a late prior or clinical value."""
    job, review = jobs.standing_result(row), governing(session, row)
    if row.removed or not (job and job.outcome) or job.review_id != (review and review.id):
        return None
    if row.state != SeriesState.ANALYSED and job.inputs != jobs.inputs_of(jobs.digests(session, row.id)):
        return None
    return f"{row.id}-{job.review_id or 0}-{job.inputs[:12]}-{job.outcome['opacity_percent']}"


def seen_result(session: Session, row: SeriesRow, version: str) -> JobRow:
    """Raises `ConflictError` unless that version is still the standing one."""
    job = jobs.standing_result(row)
    if job and version == version_of(session, row):
        return job
    review = governing(session, row)
    if review and not version.startswith(f"{row.id}-{review.id}-"):
        raise ConflictError(f"{review.reader} has {review.verdict} this result since it was opened.")
    raise ConflictError("This study's images or its result have changed since it was opened.")


def add(
    session: Session,
    row: SeriesRow,
    version: str,
    reader: str,
    verdict: Verdict,
    masks: str | None = None,
    **opinion: Any,
) -> None:
    """`opinion` may have a label, a CO-RADS category and a comment."""
    job, before = seen_result(session, row, version), governing(session, row)
    was_rejected = before is not None and before.verdict == Verdict.REJECTED
    review = ReviewRow(
        job=job,
        images=images_of(session, row),
        reader=one_line(reader, MAX_NAME),
        verdict=verdict,
        masks=masks or (before and before.masks),
        reissues=verdict == Verdict.CORRECTED or (verdict == Verdict.REJECTED) != was_rejected,
        at=time.time(),
        **{"comment": ""} | opinion,
    )
    row.reviews.append(review)
    if review.reissues and row.state in (SeriesState.FAILED, SeriesState.DECLINED):
        jobs.start_afresh(row)
    jobs.look_again(row)
    session.flush()
