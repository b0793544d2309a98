"""Asking the FHIR server about each new study's patient, at once and then now and again."""

import logging
import time

from sqlalchemy import select

from hilum.clinical.fhir import FhirError, FhirServer, NoPatientError
from hilum.clinical.observations import HOUR, Subject
from hilum.node import clinical
from hilum.node.ledger import Ledger
from hilum.node.settings import Settings
from hilum.node.tables import SeriesRow

log = logging.getLogger(__name__)

LOOK_SECONDS, PAUSE_AFTER_ERROR = 0.5, 10.0
LATE_HOURS = 24  # a result can reach the server this long after its sample was taken


def server_of(settings: Settings) -> FhirServer:
    return FhirServer(
        str(settings.fhir_url), settings.fhir_token.get_secret_value() if settings.fhir_token else None
    )


class FhirPoller:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings, self._server = ledger, settings, server_of(settings)
        self._follow_seconds = HOUR * (settings.clinical_hours_after + LATE_HOURS)
        self._known_id = 0
        self._due: dict[Subject, tuple[float, float]] = {}  # when next, and until when

    def step(self) -> float:
        now = time.time()
        self._find_new(now)
        subject = min(self._due, key=self._due.__getitem__, default=None)
        if subject is None or self._due[subject][0] > now:
            return LOOK_SECONDS
        until, interval = self._due.pop(subject)[1], 60 * self._settings.fhir_minutes
        if now < until:
            self._due[subject] = now + interval, until
        try:
            self._fetch(subject)
        except FhirError as error:
            log.warning("The FHIR server gave no clinical values: %s", error)
            if not isinstance(error, NoPatientError):
                pause = min(interval, PAUSE_AFTER_ERROR)
                self._due[subject] = now + pause, until  # even an old study is owed one answer
                return pause
        return 0

    def _find_new(self, now: float) -> None:
        with self._ledger.read() as session:
            query = select(SeriesRow).where(
                SeriesRow.id > self._known_id, SeriesRow.last_at > now - self._follow_seconds
            )
            for row in session.scalars(query.order_by(SeriesRow.id)):
                self._known_id = row.id
                if row.patient_id and row.studied_at:
                    self._due.setdefault(clinical.subject_of(row), (0, row.studied_at + self._follow_seconds))

    def _fetch(self, subject: Subject) -> None:
        settings = self._settings
        if not (system := settings.fhir_system(subject.issuer)):
            raise NoPatientError("fhir_systems has no entry for a study's issuer")
        window = settings.matching.window(subject.studied_at or 0)
        observations, unusable = self._server.observations(subject, system, window)
        if unusable:
            log.warning(
                "%d FHIR observations have no usable value, unit or time, and were passed over", unusable
            )
        with self._ledger.write() as session:
            clinical.replace_all(
                session, subject, window, {each[:4]: each for each in observations}.values(), "fhir"
            )
