"""Fetching a patient's earlier chest CT from the PACS. Each step starts afresh from the ledger."""

import logging
import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select

from hilum.imaging.header import Instance
from hilum.node import shortlist
from hilum.node.importer import Importer, find_study, images_held, lacking
from hilum.node.ledger import Ledger
from hilum.node.loop import back_off
from hilum.node.network import UnreachableError
from hilum.node.priors import DAY, HOUR, MIN_HOURS, Patient, find_prior, patient_of, same_patient
from hilum.node.retrieval import Archive, FoundSeries, FoundStudy, RefusedError
from hilum.node.settings import Settings
from hilum.node.tables import UNDECIDED, FetchRow, StudyRow

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
MAX_STUDIES = 3
LONGEST_PAUSE = 600
MARK_SECONDS, RENEW_SECONDS = 15 * 60, 60  # their difference exceeds the longest silence of a retrieval


class Standing(NamedTuple):
    note: str
    pause: float | None = None  # None ends the search


FETCHING = "An earlier CT is being fetched from the PACS."
ANALYSING = Standing("An earlier CT is being analysed.", LOOK_SECONDS)


class PriorFetcher:
    def __init__(self, settings: Settings, ledger: Ledger, importer: Importer) -> None:
        assert settings.priors_from
        self._settings, self._ledger, self._importer = settings, ledger, importer
        self._archive = importer.use(settings.priors_from, settings.retrieve_by)

    def step(self) -> float:
        with self._ledger.read() as session:
            due = select(FetchRow.series_id).where(FetchRow.due_at <= time.time()).order_by(FetchRow.due_at)
            series_id = session.scalar(due.limit(1))
        if series_id is None or self._importer.stopping.is_set():
            return LOOK_SECONDS
        try:
            search = Search(series_id, self._settings, self._ledger, self._archive, self._importer)
            standing = search.advance()
        except UnreachableError as error:
            self._fail(series_id, str(error))
        except Exception:
            log.exception("Series %d: the search for its prior failed; the others go on", series_id)
            self._fail(series_id, "its answer could not be used")
        else:
            with self._ledger.write() as session:
                fetch = session.get_one(FetchRow, series_id)
                fetch.note, fetch.attempts = standing.note, 0
                fetch.due_at = None if standing.pause is None else time.time() + standing.pause
            if standing.pause is None:
                log.info("Series %d: %s", series_id, standing.note)
        return 0

    def _fail(self, series_id: int, cause: str) -> None:
        if self._importer.stopping.is_set():
            return
        with self._ledger.write() as session:
            fetch, now = session.get_one(FetchRow, series_id), time.time()
            fetch.attempts += 1
            again = now < fetch.series.last_at + DAY
            fetch.due_at = now + back_off(fetch.attempts, LONGEST_PAUSE) if again else None
            outlook = "will be asked again" if again else "is no longer asked"
            fetch.note = f"The PACS {outlook} for an earlier CT, because {cause}."
        log.warning("Series %d: %s", series_id, fetch.note)


class Search:
    """One look at one search. It retrieves one study at most, so that the other searches get their turn."""

    def __init__(
        self, series_id: int, settings: Settings, ledger: Ledger, archive: Archive, importer: Importer
    ) -> None:
        self._series_id, self._settings, self._ledger = series_id, settings, ledger
        self._archive, self._importer = archive, importer
        with ledger.read() as session:
            fetch = session.get_one(FetchRow, series_id)
            row, self._tried = fetch.series, fetch.tried
            self._patient, self._studied_at = patient_of(row), row.studied_at
            self._study_uid = row.study.study_instance_uid
            self._was_interrupted = bool(fetch.attempts) or fetch.note == FETCHING
        self._renew_at = 0.0

    def advance(self) -> Standing:
        if self._studied_at is None or not self._is_theirs(self._patient):
            return Standing(
                "The PACS was not asked for an earlier CT: this one lacks a patient id or a date."
            )
        if any(map(self._is_unsettled, self._tried)):
            return ANALYSING
        known_uid, known_at = self._known()
        if known_uid in self._tried:
            return Standing("The earlier CT was fetched from the PACS.")
        if len(self._tried) >= MAX_STUDIES:
            return self._without_success()
        found = self._earlier(self._studied_at)
        theirs = [study for study in found if self._is_theirs(_patient_in(study.header))]
        for study in theirs:
            if study.uid != known_uid and (study.header.studied_at or 0) <= known_at:
                break
            if study.uid not in self._tried and (standing := self._consider(study)):
                return standing
            if study.uid == known_uid:
                break
        if known_uid:
            return Standing("The PACS has no usable chest CT that is later than the one in the node.")
        if self._tried:
            return self._without_success()
        if len(theirs) < len(found):
            return Standing(
                "The PACS offered an earlier CT, which was not fetched because its patient id, issuer, name, "
                "date of birth or sex differs."
            )
        return Standing(
            f"No usable chest CT of the {self._settings.prior_days:g} days before is in the PACS."
        )

    def _without_success(self) -> Standing:
        count = "The one earlier CT" if len(self._tried) == 1 else f"The {len(self._tried)} earlier CTs"
        return Standing(f"{count} fetched from the PACS gave no result to compare with.")

    def _is_theirs(self, other: Patient) -> bool:
        return same_patient(self._patient, other, self._settings.issuer)

    def _known(self) -> tuple[str | None, float]:
        with self._ledger.read() as session:
            prior = find_prior(session, session.get_one(FetchRow, self._series_id).series, self._settings)
            return (prior.study.study_instance_uid, prior.studied_at or 0) if prior else (None, float("-inf"))

    def _is_unsettled(self, study_uid: str) -> bool:
        with self._ledger.read() as session:
            study = find_study(session, study_uid)
            return bool(study and any(row.state in UNDECIDED for row in study.series))

    def _earlier(self, studied_at: float) -> list[FoundStudy]:
        first, last = studied_at - self._settings.prior_days * DAY, studied_at - MIN_HOURS * HOUR
        # The PACS may keep the dates of another time zone.
        days = _day(max(first, 0)) - timedelta(1), _day(last) + timedelta(1)
        return [
            study
            for study in self._archive.studies(days, patient_id=self._patient.id)
            if study.uid != self._study_uid
            and study.header.studied_at is not None
            and first <= study.header.studied_at <= last
        ]

    def _consider(self, study: FoundStudy) -> Standing | None:
        """None if there is nothing to get from it or to wait for."""
        with self._ledger.read() as session:
            row, held = find_study(session, study.uid), images_held(session, study.uid)
            resume = self._was_interrupted and held  # a study whose images were removed has none
            may_fetch = row is None or (row.fetched_until and (resume or not row.series))
        if may_fetch and not shortlist.is_elsewhere(study.description):
            series = lacking(shortlist.for_prior(self._archive.series(study.uid)), held)
            if series:
                return self._retrieve(study.uid, series)
        # Its result may be the prior. Each look asks the PACS again, hence the longer pause.
        waiting = self._is_unsettled(study.uid)
        return ANALYSING._replace(pause=self._settings.quiet_seconds) if waiting else None

    def _retrieve(self, study_uid: str, series: Sequence[FoundSeries]) -> Standing:
        if not self._mark(study_uid):
            return ANALYSING
        with self._ledger.write() as session:
            session.get_one(FetchRow, self._series_id).note = FETCHING

        def renew() -> None:
            if time.time() > self._renew_at:
                self._mark(study_uid)

        imported = self._importer.bring(study_uid, series, renew)
        if error := imported.error:
            with self._ledger.read() as session:
                some = bool(images_held(session, study_uid))
            # Once a repeat brings no more, what came has to do.
            if imported.gained or not some or not isinstance(error, RefusedError):
                raise error
        with self._ledger.write() as session:
            session.get_one(FetchRow, self._series_id).tried = [*self._tried, study_uid]
            if (study := find_study(session, study_uid)) and study.fetched_until:
                study.fetched_until = time.time()  # any image from now on was routed here
        return ANALYSING

    def _mark(self, study_uid: str) -> bool:
        """Keep the study from raising a flag, unless it has been routed or pulled here meanwhile."""
        with self._ledger.write() as session:
            study = find_study(session, study_uid)
            if study and study.fetched_until is None:
                return False
            study = study or StudyRow(study_instance_uid=study_uid)
            study.fetched_until, self._renew_at = time.time() + MARK_SECONDS, time.time() + RENEW_SECONDS
            session.add(study)
        return True


def _patient_in(header: Instance) -> Patient:
    return Patient(header.patient_id, header.issuer, header.patient_name, header.birth_date, header.sex)


def _day(moment: float) -> date:
    return datetime.fromtimestamp(moment).date()
