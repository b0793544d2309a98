"""The ledger's tables. Times are seconds since the epoch. A change here needs a migration."""

from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, UniqueConstraint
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


ACTIVE = (JobState.QUEUED, JobState.RUNNING)


class Table(DeclarativeBase):
    pass


class StudyRow(Table):
    __tablename__ = "study"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_instance_uid: Mapped[str] = mapped_column(unique=True)
    due_at: Mapped[float | None] = mapped_column(index=True)  # when to look at it again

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
    number: Mapped[str]
    description: Mapped[str]
    sender: Mapped[str]
    first_at: Mapped[float]
    last_at: Mapped[float] = mapped_column(index=True)
    associations: Mapped[int] = mapped_column(default=0)  # those that followed one another
    released: Mapped[bool] = mapped_column(default=False)
    state: Mapped[str] = mapped_column(index=True)
    reason: Mapped[str | None]

    study: Mapped[StudyRow] = relationship(back_populates="series")
    jobs: Mapped[list[JobRow]] = relationship(back_populates="series", order_by="JobRow.id")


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
    predecessor_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))
    state: Mapped[str] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    queued_at: Mapped[float]
    due_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    published_at: Mapped[float | None]
    reason: Mapped[str | None]
    outcome: Mapped[dict[str, Any] | None] = mapped_column(JSON)  # priority, reach, UIDs and timings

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
    delivered_at: Mapped[float | None]
    error: Mapped[str | None]

    job: Mapped[JobRow] = relationship(back_populates="deliveries")


class ObservationRow(Table):
    """A clinical value, in Hilum's name and unit for it."""

    __tablename__ = "observation"

    patient_id: Mapped[str] = mapped_column(primary_key=True)
    issuer: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    taken_at: Mapped[float] = mapped_column(primary_key=True)
    value: Mapped[float]
    source: Mapped[str]
