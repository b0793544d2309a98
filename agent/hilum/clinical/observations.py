"""Which observations belong to a study: those of its patient id and issuer, near it in time."""

from collections.abc import Iterable
from typing import NamedTuple

HOUR = 3600


class Observation(NamedTuple):
    """In Hilum's name and unit for it. Times are seconds since the epoch."""

    patient_id: str
    issuer: str
    name: str
    taken_at: float
    value: float


class Subject(NamedTuple):
    """A study's patient and time."""

    patient_id: str
    issuer: str
    studied_at: float | None


class Matching(NamedTuple):
    """`issuer` is the one that is meant where a study or an observation names none."""

    issuer: str
    hours_before: float
    hours_after: float

    def window(self, studied_at: float) -> tuple[float, float]:
        return studied_at - HOUR * self.hours_before, studied_at + HOUR * self.hours_after

    def values(self, subject: Subject, observations: Iterable[Observation]) -> dict[str, float]:
        """Of each quantity, the value that is nearest in time."""
        if not subject.patient_id or (moment := subject.studied_at) is None:
            return {}
        first, last = self.window(moment)
        ours = [
            each
            for each in observations
            if each.patient_id == subject.patient_id
            and (each.issuer or self.issuer) == (subject.issuer or self.issuer)
            and first <= each.taken_at <= last
        ]
        ours.sort(key=lambda each: (abs(each.taken_at - moment), each), reverse=True)
        return dict(sorted({each.name: each.value for each in ours}.items()))
