"""Clinical values in the ledger. A study whose values change is looked at again."""

import time
from collections import defaultdict
from collections.abc import Collection
from itertools import batched

from sqlalchemy import select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from hilum.clinical.observations import Matching, Observation, Subject
from hilum.node.tables import ObservationRow, SeriesRow, StudyRow

IDS_AT_ONCE = 5000
_COLUMNS = [getattr(ObservationRow, name) for name in Observation._fields]


def subject_of(row: SeriesRow) -> Subject:
    return Subject(row.patient_id, row.issuer or "", row.studied_at)


def values_for(session: Session, row: SeriesRow, matching: Matching) -> dict[str, float]:
    found = session.execute(select(*_COLUMNS).filter_by(patient_id=row.patient_id))
    return matching.values(subject_of(row), map(Observation._make, found))


def store(session: Session, observations: Collection[Observation], source: str) -> None:
    """A value replaces one of the same patient, name and time."""
    if observations:
        upsert = insert(ObservationRow)
        session.execute(
            upsert.on_conflict_do_update(set_={"value": upsert.excluded.value, "source": source}),
            [each._asdict() | {"source": source} for each in observations],
        )
    _look_again(session, {each.patient_id for each in observations})


def withdraw(session: Session, observations: Collection[Observation]) -> int:
    rows = list(filter(None, (session.get(ObservationRow, each[:4]) for each in observations)))
    for row in rows:
        session.delete(row)
    _look_again(session, {row.patient_id for row in rows})
    return len(rows)


def count_studies(
    session: Session, observations: Collection[Observation], matching: Matching
) -> tuple[int, int]:
    """Those with one of these patient ids, and those of them that some value belongs to."""
    by_patient = defaultdict(list)
    for each in observations:
        by_patient[each.patient_id].append(each)
    studies: dict[int, bool] = defaultdict(bool)
    for some in batched(by_patient, IDS_AT_ONCE, strict=False):
        for row in session.scalars(select(SeriesRow).where(SeriesRow.patient_id.in_(some))):
            studies[row.study_id] |= bool(matching.values(subject_of(row), by_patient[row.patient_id]))
    return len(studies), sum(studies.values())


def replace_all(
    session: Session,
    subject: Subject,
    window: tuple[float, float],
    observations: Collection[Observation],
    source: str,
) -> None:
    """What a source no longer has was entered in error."""
    ours = select(ObservationRow).filter_by(
        patient_id=subject.patient_id, issuer=subject.issuer, source=source
    )
    rows = session.scalars(ours.where(ObservationRow.taken_at.between(*window))).all()
    if {Observation._make(getattr(row, name) for name in Observation._fields) for row in rows} != set(
        observations
    ):
        for row in rows:
            session.delete(row)
        session.flush()
        store(session, observations, source)
        _look_again(session, {subject.patient_id})


def _look_again(session: Session, patient_ids: set[str]) -> None:
    for some in batched(patient_ids, IDS_AT_ONCE, strict=False):
        studies = select(SeriesRow.study_id).where(SeriesRow.patient_id.in_(some))
        session.execute(update(StudyRow).where(StudyRow.id.in_(studies)).values(due_at=time.time()))
