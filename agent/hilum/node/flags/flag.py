"""A flag before it is put into any format, and the record of those that a study has had."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict

from hilum import about
from hilum.analysis.priority import Priority
from hilum.node.tables import JobRow

PREFIX = "flag."  # of a delivery's file
WITHDRAWAL = f"{PREFIX}withdrawal."
RECORD = "flags"  # the key in a job's outcome: a series forgets its patient when it is sent again
REPORT_CODE, REPORT_TITLE = "TRIAGE", f"{about.NAME} chest CT triage flag, research use"


class Kind(StrEnum):
    DICOM = "DICOM"
    HL7 = "HL7"
    FHIR = "FHIR"
    WEBHOOK = "webhook"

    @classmethod
    def of(cls, file: str) -> Kind:
        """The kind of destination that a delivery is for."""
        return cls[file.rpartition(".")[2].upper()] if file.startswith(PREFIX) else cls.DICOM


class Status(StrEnum):
    RAISED = "raised"
    CORRECTED = "corrected"
    WITHDRAWN = "withdrawn"


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Subject(_Model):
    """The patient and the order that a flag is filed under."""

    patient_id: str
    issuer: str
    accession_number: str
    patient_name: str
    birth_date: str
    sex: str
    study_instance_uid: str
    studied_at: float | None

    def is_still(self, later: Subject) -> bool:
        """Filling in a blank moves nothing."""
        names = ("patient_id", "issuer", "accession_number")
        return all(getattr(self, name) in ("", getattr(later, name)) for name in names)

    @property
    def missing(self) -> str:
        needed = {"accession number": self.accession_number, "patient id": self.patient_id}
        return " and no ".join(name for name, value in needed.items() if not value)


class Item(_Model):
    """One observation. A plugin's has its name for a code, and Hilum's own codes are in capitals."""

    code: str
    label: str
    text: str = ""
    number: float | None = None
    unit: str = ""  # UCUM
    flagged: bool = False


class Flag(_Model):
    id: str
    report_id: str  # shared with its corrections and its withdrawal
    status: Status
    at: float
    priority: Priority
    subject: Subject
    items: tuple[Item, ...] = ()
    notes: tuple[str, ...] = ()
    dropped: tuple[Item, ...] = ()  # what the report once held, without the values
    held: str | None = None

    def file(self, kind: Kind) -> str:
        return f"{WITHDRAWAL if self.status == Status.WITHDRAWN else PREFIX}{kind.lower()}"

    def repeats(self, other: Flag) -> bool:
        names = ("priority", "subject", "items", "notes")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    @property
    def headline(self) -> str:
        opening = {
            Status.RAISED: f"{about.NAME} suggests {self.priority} priority.",
            Status.CORRECTED: f"Correction of {about.NAME}'s flag, at {self.priority} priority.",
            Status.WITHDRAWN: f"{about.NAME}'s flag is withdrawn.",
        }
        return f"{opening[self.status]} {about.NOTICE}"

    @property
    def summary(self) -> str:
        figures = (f"{item.label}: {item.text.removesuffix('.')}." for item in self.items)
        return " ".join([self.headline, *self.notes, *figures])

    @property
    def observations(self) -> list[Item]:
        """The priority first, and then all in words, for a receiver that shows only text."""
        return [
            Item(code="PRIORITY", label="Suggested reading priority", text=self.priority, flagged=True),
            Item(code="SUMMARY", label="Summary", text=self.summary),
            *self.items,
        ]

    def abnormality(self, item: Item) -> str:
        """HL7's table 0078. There is no N."""
        if not item.flagged or self.status == Status.WITHDRAWN:
            return ""
        return "AA" if item.code == "PRIORITY" and self.priority == Priority.URGENT else "A"


def lineage(job: JobRow | None) -> Iterator[JobRow]:
    """A result, and those that it replaced, newest first."""
    while job:
        yield job
        job = job.predecessor


def recorded(job: JobRow, kind: Kind) -> list[Flag]:
    return [Flag.model_validate(each) for each in (job.outcome or {}).get(RECORD, {}).get(kind, ())]
