"""Entering in the ledger what each destination is owed."""

import logging
from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session, object_session

from hilum.node import overview, routing
from hilum.node.flags import decision, fhir, hl7, webhook
from hilum.node.flags.flag import PREFIX, RECORD, Flag, Kind, Status, lineage, recorded
from hilum.node.outbox import fallback
from hilum.node.outbox.destinations import transports
from hilum.node.settings import Settings
from hilum.node.tables import DeliveryRow, DeliveryState, JobRow

log = logging.getLogger(__name__)

FILES = ("key.dcm", "seg.dcm", "sr.dcm")  # the picture first, and the SEG before the SR that refers to it
ENCODERS = {Kind.HL7: hl7.encode, Kind.FHIR: fhir.encode, Kind.WEBHOOK: webhook.encode}


def enqueue(job: JobRow, settings: Settings) -> None:
    """For the study's published result, as often as it is found to be that."""
    names = _routed(job, settings)
    if not job.series.study.pulled:
        _owe_flags(job, names, settings)
    files = (*FILES, "pdf.dcm") if "pdf" in (job.outcome or {}).get("dicom", ()) else FILES
    for name in names[Kind.DICOM]:
        for file in files:
            _owe(job, name, file)


def readdress(session: Session, settings: Settings) -> None:
    """What is owed to a destination that has left the configuration, say for a typo, goes to its like."""
    names = _names(settings)
    owed = select(DeliveryRow).where(
        DeliveryRow.state.not_in([DeliveryState.DELIVERED, DeliveryState.REPLACED]),
        DeliveryRow.destination.not_in([name for each in names.values() for name in each]),
    )
    for row in session.scalars(owed.order_by(DeliveryRow.job_id, DeliveryRow.id)).all():
        if heirs := _routed(row.job, settings)[Kind.of(row.file)]:
            for name in heirs:
                if not _has_later_flag(name, row):
                    _owe(
                        row.job,
                        name,
                        fallback.original(row.file),
                        row.body,
                        row.error if row.state == DeliveryState.HELD else None,
                    )
            session.delete(row)


def _names(settings: Settings) -> dict[Kind, list[str]]:
    names = defaultdict(list)
    for transport in transports(settings):
        names[transport.kind].append(transport.name)
    return names


def _routed(job: JobRow, settings: Settings) -> dict[Kind, list[str]]:
    """Its route's destinations. Whoever has an earlier result must also get the one that replaces it."""
    names = _names(settings)
    if settings.routes or routing.recorded(job.series).restricts:
        route = routing.assign(job.series, settings)
        holders = {name for each in lineage(job.predecessor) for name in overview.holders_of(each)}
        for kind, every in names.items():
            names[kind] = [name for name in every if name in holders or route.allows(*_in_rules(kind, name))]
    return names


def _in_rules(kind: Kind, name: str) -> tuple[str, str]:
    if kind == Kind.DICOM:
        return "send_to", name
    return "flags_to", name.removeprefix("mllp://") if kind == Kind.HL7 else kind.lower()


def _owe(
    job: JobRow, destination: str, file: str, body: bytes | None = None, held: str | None = None
) -> None:
    if not any((row.destination, row.file) == (destination, file) for row in job.deliveries):
        state = DeliveryState.HELD if held else DeliveryState.PENDING
        row = DeliveryRow(destination=destination, file=file, state=state, due_at=0, body=body, error=held)
        job.deliveries.append(row)


def _owe_flags(job: JobRow, names: dict[Kind, list[str]], settings: Settings) -> None:
    """A result's flags are decided once, so a destination that is set up later gets none of them."""
    outcome, record = job.outcome or {}, {}
    fresh = RECORD not in outcome
    if fresh:
        _clear_held(job)
    for kind in ENCODERS:
        flags = decision.decide(job, kind, settings) if fresh and names[kind] else recorded(job, kind)
        flags = [_checked(flag, kind, settings) if fresh or flag.held else flag for flag in flags]
        for flag in flags:
            _owe_flag(job, flag, kind, names[kind], settings)
        if flags:
            record[kind.value] = [flag.model_dump(mode="json") for flag in flags]
    job.outcome = outcome | {RECORD: record}


def _checked(flag: Flag, kind: Kind, settings: Settings) -> Flag:
    return flag.but(held=decision.obstacle(flag.subject, kind, settings))


def _owe_flag(job: JobRow, flag: Flag, kind: Kind, names: list[str], settings: Settings) -> None:
    rows = [row for row in job.deliveries if row.file == flag.file(kind)]
    if not names or (rows and (flag.held or all(row.body for row in rows))):
        return
    body = None if flag.held else ENCODERS[kind](flag, settings)
    for row in rows:  # it was held for a setting that is there now
        row.state, row.body, row.error = DeliveryState.PENDING, body, None
    for name in () if rows else names:
        _owe(job, name, flag.file(kind), body, flag.held)
    if flag.held:
        log.warning("Series %d: its %s flag is held. `hilum status` says why", job.series_id, kind)
    elif flag.status == Status.WITHDRAWN:
        log.warning(
            "Series %d: its patient or order has changed, so its %s flag is withdrawn", job.series_id, kind
        )


def _clear_held(job: JobRow) -> None:
    """The new result speaks for the study."""
    session = object_session(job)
    assert session
    for earlier in lineage(job.predecessor):
        for row in [row for row in earlier.deliveries if row.state == DeliveryState.HELD]:
            session.delete(row)
            session.flush()
            session.expire(earlier, ["deliveries"])


def _has_later_flag(destination: str, row: DeliveryRow) -> bool:
    results = (job for series in row.job.series.study.series for job in series.jobs)
    successors = (job for job in results if row.job in lineage(job.predecessor))
    return row.file.startswith(PREFIX) and any(
        (each.destination, each.file) == (destination, row.file)
        for job in successors
        for each in job.deliveries
    )
