"""The ledger's tables. Times are seconds since the epoch. A change here needs a migration."""

from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class SeriesState(StrEnum):
    RECEIVING = "receiving"
    WAITING = "waiting"
    QUEUED = "queued"
    ANALYSED = "analysed"
    SUPERSEDED = "superseded"
    PASSED_OVER = "passed over"
    DECLINED = "declined"
    FAILED = "failed"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    ANALYSED = "analysed"
    DECLINED = "declined"
    FAILED = "failed"
    CANCELLED = "cancelled"


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    HELD = "held"  # a flag that no worklist could file
    REPLACED = "replaced"  # the destination does not store its kind, and gets something else


class Commitment(StrEnum):
    DUE = "due"  # the destination has stored the object
    ASKED = "asked"
    GIVEN = "given"


ACTIVE = (JobState.QUEUED, JobState.RUNNING)
UNDECIDED = (SeriesState.RECEIVING, SeriesState.WAITING, SeriesState.QUEUED)


class Table(DeclarativeBase):
    pass


class StudyRow(Table):
    __tablename__ = "study"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_instance_uid: Mapped[str] = mapped_column(unique=True)
    due_at: Mapped[float | None] = mapped_column(index=True)  # when to look at it again
    fetched_until: Mapped[float | None]  # set for a prior; an image that comes later was routed here
    pulled: Mapped[bool] = mapped_column(default=False, server_default=false())  # by `hilum fetch`

    series: Mapped[list[SeriesRow]] = relationship(back_populates="study")


class SeriesRow(Table):
    __tablename__ = "series"
    __table_args__ = (UniqueConstraint("study_id", "series_instance_uid"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id"))
    series_instance_uid: Mapped[str]
    patient_id: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str | None]
    studied_at: Mapped[float | None]
    accession_number: Mapped[str]
    patient_name: Mapped[str | None]  # None until a series from an older ledger has been read again
    birth_date: Mapped[str | None]
    sex: Mapped[str | None]
    number: Mapped[str]
    description: Mapped[str]
    sender: Mapped[str]
    pressed: Mapped[bool | None]  # it came with the C-STORE priority HIGH
    route: Mapped[dict[str, Any] | None] = mapped_column(JSON)  # what routing decided
    first_at: Mapped[float]
    last_at: Mapped[float] = mapped_column(index=True)
    associations: Mapped[int] = mapped_column(default=0)  # those that followed one another
    released: Mapped[bool] = mapped_column(default=False)
    removed: Mapped[bool | None] = mapped_column(default=False, index=True)  # None from before retention
    state: Mapped[str] = mapped_column(index=True)
    reason: Mapped[str | None]

    study: Mapped[StudyRow] = relationship(back_populates="series")
    jobs: Mapped[list[JobRow]] = relationship(back_populates="series", order_by="JobRow.id")
    reviews: Mapped[list[ReviewRow]] = relationship(back_populates="series", order_by="ReviewRow.id")
    returned: Mapped[list[ReturnedRow]] = relationship(back_populates="series", order_by="ReturnedRow.id")


class InstanceRow(Table):
    __tablename__ = "instance"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    identity: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]


class JobRow(Table):
    """One analysis of one set of a series' images."""

    __tablename__ = "job"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)  # random: all that the broker ever sees
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), index=True)
    patient_id: Mapped[str]
    inputs: Mapped[str]  # a digest of the images' digests
    clinical: Mapped[dict[str, float] | None] = mapped_column(JSON)
    prior: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    review_id: Mapped[int | None]  # the review that it carries out
    predecessor_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))
    state: Mapped[str] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    outages: Mapped[int | None]  # those of its attempts that ended with the node
    queued_at: Mapped[float]
    due_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    published_at: Mapped[float | None] = mapped_column(index=True)
    removed: Mapped[bool | None]  # its DICOM objects, by retention
    reason: Mapped[str | None]
    outcome: Mapped[dict[str, Any] | None] = mapped_column(JSON)  # part of its result.json

    series: Mapped[SeriesRow] = relationship(back_populates="jobs")
    predecessor: Mapped[JobRow | None] = relationship(remote_side=id)
    deliveries: Mapped[list[DeliveryRow]] = relationship(back_populates="job", order_by="DeliveryRow.id")


class DeliveryRow(Table):
    """One object of a result, for one destination."""

    __tablename__ = "delivery"
    __table_args__ = (UniqueConstraint("job_id", "destination", "file"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("job.id"))
    destination: Mapped[str]
    file: Mapped[str]
    state: Mapped[str] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    refusals: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float]
    delivered_at: Mapped[float | None] = mapped_column(index=True)
    error: Mapped[str | None]
    body: Mapped[bytes | None] = mapped_column(deferred=True)  # a flag, as every try sends it
    commitment: Mapped[str | None]
    transactions: Mapped[str | None]  # the UID of each request to commit, between spaces

    job: Mapped[JobRow] = relationship(back_populates="deliveries")


class ReviewRow(Table):
    """What a reader said of a result. No review is ever changed or removed."""

    __tablename__ = "review"

    id: Mapped[int] = mapped_column(primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), index=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("job.id"))  # the result that was seen
    images: Mapped[str]  # a digest of the images' identities, which a resend in another syntax keeps
    reader: Mapped[str]
    verdict: Mapped[str]
    label: Mapped[str | None]
    corads: Mapped[int | None]
    comment: Mapped[str]
    masks: Mapped[str | None]  # the drawn masks that hold from here on, by their digest
    reissues: Mapped[bool]  # whether it gives a new result
    at: Mapped[float]

    series: Mapped[SeriesRow] = relationship(back_populates="reviews")
    job: Mapped[JobRow] = relationship()


class ReturnedRow(Table):
    """A SEG that was sent to the node, and may be a correction."""

    __tablename__ = "returned"
    __table_args__ = (UniqueConstraint("series_id", "digest"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))
    digest: Mapped[str]
    taken: Mapped[bool | None] = mapped_column(index=True)  # None until it has been read
    reason: Mapped[str | None]

    series: Mapped[SeriesRow] = relationship(back_populates="returned")


class FetchRow(Table):
    """The search in the PACS for the scan before a series."""

    __tablename__ = "fetch"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    due_at: Mapped[float | None] = mapped_column(index=True)  # None once it has ended
    attempts: Mapped[int] = mapped_column(default=0)
    tried: Mapped[list[str]] = mapped_column(JSON, default=list)  # study UIDs
    note: Mapped[str | None]  # how it stands, for the study's page

    series: Mapped[SeriesRow] = relationship()


class PullRow(Table):
    """A study that `hilum fetch` has asked the node to retrieve."""

    __tablename__ = "pull"

    id: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str]
    method: Mapped[str]
    study_instance_uid: Mapped[str]
    series: Mapped[dict[str, int | None]] = mapped_column(JSON)  # each UID, with its number of images
    images: Mapped[int | None] = mapped_column(index=True)  # how many the node has; None until it has ended
    error: Mapped[str | None]


class EntryRow(Table):
    """A line of the worklist: one patient's study. It holds what lines are sorted and filtered by."""

    __tablename__ = "entry"
    __table_args__ = (
        Index("ix_entry_order", "shelf", "rank", "state", "trouble", "received_at", "study_id", "text"),
        {"sqlite_autoincrement": True},  # the audit trail names lines that may be gone
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id"), index=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))  # the one that speaks for it
    shelf: Mapped[str]  # open, reviewed or prior
    rank: Mapped[int]
    received_at: Mapped[float]
    state: Mapped[str]
    trouble: Mapped[bool]
    seen_by: Mapped[str | None]  # who put it away, if it has no result
    review_id: Mapped[int | None] = mapped_column(ForeignKey("review.id"))  # the latest that holds
    text: Mapped[str]  # what a search looks in

    series: Mapped[SeriesRow] = relationship()
    review: Mapped[ReviewRow | None] = relationship()


class UserRow(Table):
    __tablename__ = "user"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password: Mapped[str]  # Argon2


class CredentialRow(Table):
    """A login or an API token."""

    __tablename__ = "credential"

    digest: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(index=True)
    token_role: Mapped[str | None]  # None for a login, which has its user's role
    created_at: Mapped[float]
    expires_at: Mapped[float | None]


class AuditRow(Table):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float]
    who: Mapped[str] = mapped_column(index=True)
    address: Mapped[str]
    action: Mapped[str]
    entry_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str]


class ObservationRow(Table):
    """A clinical value, in Hilum's name and unit for it."""

    __tablename__ = "observation"

    patient_id: Mapped[str] = mapped_column(primary_key=True)
    issuer: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    taken_at: Mapped[float] = mapped_column(primary_key=True)
    value: Mapped[float]
    source: Mapped[str]
