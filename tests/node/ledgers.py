"""Rows written straight into a ledger, for tests that need no analysis."""

import uuid

from hilum.node.ledger import Ledger
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow, StudyRow

PRIVATE = "PRIVATE"
FILES = ("key.dcm", "seg.dcm", "sr.dcm")


def data_folder(data):
    data.mkdir()
    ledger, spool = Ledger(data), Spool(data)
    spool.create("embedded")
    ledger.migrate()
    return ledger, spool


def add_series(session, at, state="analysed", **study):
    texts = ("patient_id", "patient_name", "accession_number", "number", "description", "sender")
    row = SeriesRow(
        study=StudyRow(study_instance_uid=f"{PRIVATE}.{uuid.uuid4().int}", **study),
        series_instance_uid=PRIVATE,
        first_at=at,
        last_at=at,
        state=state,
        **dict.fromkeys(texts, PRIVATE),
    )
    session.add(row)
    return row


def add_job(series, at, state="queued", **columns):
    job = JobRow(
        name=uuid.uuid4().hex, patient_id=PRIVATE, inputs="", state=state, queued_at=at, due_at=at, **columns
    )
    series.jobs.append(job)
    return job


def add_result(series, at, destination, delivered=(None, None, None), priority="high", **columns):
    """Queued at `at`, begun a second later, and published after four. `delivered` has each file's time."""
    outcome = {"priority": priority, "seconds": {"segment": 1.5, PRIVATE: 1}}
    times = {"started_at": at + 1, "finished_at": at + 4, "published_at": at + 4}
    job = add_job(series, at, "analysed", outcome=outcome, **times, **columns)
    for file, moment in zip(FILES, delivered, strict=True):
        state = "delivered" if moment else "pending"
        job.deliveries.append(
            DeliveryRow(destination=destination, file=file, state=state, due_at=0, delivered_at=moment)
        )
    return job
