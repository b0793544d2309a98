"""Entering received objects in the ledger, in batches, off the path that a sender waits on."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from hilum.imaging.errors import UnreadableError
from hilum.imaging.header import SEG_CLASSES, Instance, patient_key, read_header
from hilum.node import durable
from hilum.node.door import Closed, Stored
from hilum.node.ledger import Ledger
from hilum.node.spool import Spool, digest_in, digest_of, sender_in
from hilum.node.tables import InstanceRow, PullRow, ReturnedRow, SeriesRow, SeriesState, StudyRow

log = logging.getLogger(__name__)

CACHED_SERIES = 200


@dataclass(frozen=True)
class Visit:
    """The study that an open association is sending, and the series of it so far."""

    study_id: int
    series_ids: frozenset[int] = field(default_factory=frozenset)


class Intake:
    def __init__(self, ledger: Ledger, spool: Spool) -> None:
        self._ledger = ledger
        self._spool = spool
        self.events: deque[Stored | Closed] = deque()
        self._visits: dict[int, Visit] = {}
        self._headers: dict[int, dict[str, Instance]] = {}  # by series and digest, while a study is undecided

    def recover(self) -> None:
        """Take up what the last run acknowledged but did not enter."""
        for path in durable.visible(self._spool.incoming):
            if digest_of(path.read_bytes()) != digest_in(path):
                path.unlink()  # torn, so it was never acknowledged
                continue
            try:
                self.events.append(Stored(None, sender_in(path), path, read_header(path)))
            except UnreadableError:  # a release with other limits took it
                path.replace(self._spool.unreadable / path.name)
                log.error("An acknowledged object cannot be read. It is kept in %s", self._spool.unreadable)

    @property
    def sender_left(self) -> bool:
        return any(isinstance(event, Closed) for event in self.events.copy())

    def is_being_sent(self, study_id: int) -> bool:
        return any(visit.study_id == study_id for visit in self._visits.values())

    def header(self, series_id: int, digest: str) -> Instance:
        known = self._headers.get(series_id, {}).get(digest)
        return known or self._remember(series_id, digest, read_header(self._spool.image(series_id, digest)))

    def forget(self, series_ids: Iterable[int]) -> None:
        for series_id in series_ids:
            self._headers.pop(series_id, None)

    def step(self) -> None:
        """Events leave the queue only when their work is done, so a failure loses none."""
        batch = self.events.copy()
        if not batch:
            return
        visits = dict(self._visits)
        rows: dict[tuple[str, str], SeriesRow] = {}
        entered: list[tuple[Stored, SeriesRow]] = []
        with self._ledger.write() as session:
            for event in batch:
                if isinstance(event, Closed):
                    _leave(session, visits, event.association, event.released)
                    continue
                key = event.instance.study_instance_uid, event.instance.series_instance_uid
                series = rows[key] = rows.get(key) or _series_row(session, event)
                _arrive(session, visits, event, series)
                entered.append((event, series))
                if event.instance.sop_class_uid in SEG_CLASSES and not event.instance.is_own:
                    returned = {"series_id": series.id, "digest": digest_in(event.path)}
                    session.execute(insert(ReturnedRow).values(returned).on_conflict_do_nothing())
            if entered:
                upsert = insert(InstanceRow)
                session.execute(
                    upsert.on_conflict_do_update(set_={"digest": upsert.excluded.digest}),
                    [
                        {
                            "series_id": series.id,
                            "identity": event.instance.identity,
                            "digest": digest_in(event.path),
                        }
                        for event, series in entered
                    ],
                )
        for event, series in entered:
            target = self._spool.image(series.id, digest_in(event.path))
            if not target.parent.exists():
                target.parent.mkdir()
                durable.sync(self._spool.images)
            if event.path.exists():
                event.path.replace(target)
            self._remember(series.id, digest_in(event.path), event.instance)
        self._visits = visits
        for _ in batch:
            self.events.popleft()

    def _remember(self, series_id: int, digest: str, instance: Instance) -> Instance:
        self._headers.setdefault(series_id, {})[digest] = instance
        if len(self._headers) > CACHED_SERIES:
            del self._headers[next(iter(self._headers))]
        return instance


def _series_row(session: Session, event: Stored) -> SeriesRow:
    instance, now = event.instance, time.time()
    study = session.scalar(select(StudyRow).filter_by(study_instance_uid=instance.study_instance_uid))
    study = study or StudyRow(study_instance_uid=instance.study_instance_uid)
    uid = instance.series_instance_uid
    series = session.scalar(select(SeriesRow).filter_by(study_id=study.id, series_instance_uid=uid))
    if series is None:
        series = SeriesRow(
            study=study, series_instance_uid=uid, sender=event.sender, first_at=now, last_at=now
        )
        session.add(series)
    name_patient(series, instance)
    series.sender = event.sender or series.sender
    series.number = instance.series_number
    series.description = instance.series_description
    series.state, series.reason = SeriesState.RECEIVING, None
    if series.removed:
        series.removed = False
    session.flush()
    if event.association is not None and instance.frames:
        _notice_routing(session, study, now)
    return series


def _notice_routing(session: Session, study: StudyRow, now: float) -> None:
    """An image that comes after its study's retrieval has ended was routed here."""
    if now > (study.fetched_until or now):
        study.fetched_until = None
    if study.pulled:
        pulls = select(PullRow.id).filter_by(images=None, study_instance_uid=study.study_instance_uid)
        study.pulled = session.scalar(pulls.limit(1)) is not None


def patient_in(row: SeriesRow) -> tuple[str, ...]:
    return patient_key(row.patient_id, row.patient_name or "", row.birth_date or "")


def name_patient(series: SeriesRow, instance: Instance) -> None:
    for name in (
        "patient_id",
        "issuer",
        "patient_name",
        "birth_date",
        "sex",
        "studied_at",
        "accession_number",
    ):
        setattr(series, name, getattr(instance, name))


def keep_patient(series: SeriesRow, instances: list[Instance]) -> None:
    """A stranger's images among a series must not put its result under the stranger's name."""
    counts = Counter(each.patient for each in instances)
    if len(counts) > 1:
        published = [job.patient_id for job in series.jobs if job.published_at][-1:]
        name_patient(
            series, max(instances, key=lambda each: (each.patient_id in published, counts[each.patient]))
        )


def _arrive(session: Session, visits: dict[int, Visit], event: Stored, series: SeriesRow) -> None:
    series.last_at = series.study.due_at = time.time()
    series.released = False
    series.pressed = series.pressed or event.pressed
    if (association := event.association) is None:
        return
    if association in visits and visits[association].study_id != series.study_id:
        _leave(session, visits, association, released=True)  # moving on says as much as a release
    if not any(series.id in visit.series_ids for visit in visits.values()):
        series.associations += 1
    visit = visits.get(association) or Visit(series.study_id)
    visits[association] = replace(visit, series_ids=visit.series_ids | {series.id})


def _leave(session: Session, visits: dict[int, Visit], association: int, released: bool) -> None:
    if visit := visits.pop(association, None):
        for series_id in visit.series_ids:
            series = session.get_one(SeriesRow, series_id)
            series.released = released
            series.study.due_at = time.time()
