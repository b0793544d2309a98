"""A patient's earlier scan in the ledger."""

import re
import time
from dataclasses import asdict
from typing import Any, NamedTuple

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hilum.analysis.change import Prior
from hilum.analysis.review import Verdict
from hilum.node import jobs
from hilum.node.settings import Settings
from hilum.node.tables import FetchRow, SeriesRow, StudyRow

HOUR, DAY = 3600, 86400
MIN_HOURS = 1  # a scan that is nearer is a repeat
PLACEHOLDER = re.compile(r"(?i)[\W_]*(0*|anon(ym(ous|i[sz]ed))?|unknown|none|null|n/?a|no.?id|patient)[\W_]*")


class Patient(NamedTuple):
    id: str
    issuer: str
    name: str
    birth_date: str
    sex: str


def patient_of(row: SeriesRow) -> Patient:
    return Patient(
        row.patient_id, *(each or "" for each in (row.issuer, row.patient_name, row.birth_date, row.sex))
    )


def same_patient(a: Patient, b: Patient, default_issuer: str) -> bool:
    """One id is not enough, since anonymisers and typing errors give two people the same."""
    if (
        a.id != b.id
        or PLACEHOLDER.fullmatch(a.id)
        or (a.issuer or default_issuer) != (b.issuer or default_issuer)
    ):
        return False
    if {a.sex[:1].upper(), b.sex[:1].upper()} == {"M", "F"}:
        return False
    born = [re.sub(r"\D", "", each.birth_date) for each in (a, b)]
    names = [set(re.findall(r"\w+", each.name.casefold())) for each in (a, b)]
    if all(born):  # then a marriage or a middle name may change part of the name
        return born[0] == born[1] and (bool(names[0] & names[1]) or not any(names))
    return names[0] == names[1]


def find_prior(session: Session, row: SeriesRow, settings: Settings) -> SeriesRow | None:
    """The latest earlier series whose result can be compared with."""
    if row.studied_at is None:
        return None
    earlier = select(SeriesRow).where(
        SeriesRow.patient_id == row.patient_id,
        SeriesRow.study_id != row.study_id,
        SeriesRow.studied_at.between(
            row.studied_at - settings.prior_days * DAY, row.studied_at - MIN_HOURS * HOUR
        ),
    )
    if not same_patient(patient := patient_of(row), patient, settings.issuer):
        return None
    for each in session.scalars(earlier.order_by(SeriesRow.studied_at.desc(), SeriesRow.id)):
        if same_patient(patient, patient_of(each), settings.issuer) and _comparable(each):
            return each
    return None


def _comparable(row: SeriesRow) -> bool:
    job = jobs.standing_result(row)
    if not (job and job.outcome) or job.patient_id != row.patient_id:
        return False
    rejected = (job.outcome.get("review") or {}).get("verdict") == Verdict.REJECTED
    return not (rejected or job.outcome["reach"]["much_missing"] or job.outcome.get("doubtful"))


def prior_for(session: Session, row: SeriesRow, settings: Settings) -> dict[str, Any] | None:
    """As a job's order has it."""
    if row.study.fetched_until or not (earlier := find_prior(session, row, settings)):
        return None
    job = jobs.standing_result(earlier)
    assert job
    assert job.outcome
    days = ((row.studied_at or 0) - (earlier.studied_at or 0)) / DAY
    uids = earlier.study.study_instance_uid, earlier.series_instance_uid
    return asdict(Prior(job.outcome["opacity_percent"], round(days, 4), *uids))


def is_followed(row: SeriesRow, settings: Settings) -> bool:
    """A prior that turns up later gives a new result only while the study is fresh in the node."""
    return time.time() < row.last_at + settings.flag_hours * HOUR


def published(session: Session, row: SeriesRow, settings: Settings) -> None:
    """It may be the prior of a study that came before it, and may have one of its own in the PACS."""
    if row.studied_at is None or not settings.prior_days:
        return
    now = time.time()
    later = select(SeriesRow.study_id).where(
        SeriesRow.patient_id.in_({job.patient_id for job in row.jobs}),  # also one that it had by mistake
        SeriesRow.study_id != row.study_id,
        SeriesRow.studied_at > row.studied_at,
        SeriesRow.last_at > now - settings.flag_hours * HOUR,
    )
    session.execute(update(StudyRow).where(StudyRow.id.in_(later)).values(due_at=now))
    current = row.first_at < row.studied_at + settings.flag_hours * HOUR
    routed = not (row.study.fetched_until or row.study.pulled)
    ids = [job.patient_id for job in row.jobs if job.published_at]
    new_patient = row.patient_id not in ids[-2:-1] and not PLACEHOLDER.fullmatch(row.patient_id)
    if settings.priors_from and current and routed and new_patient:
        session.merge(FetchRow(series_id=row.id, due_at=now, attempts=0, tried=[], note=None))
