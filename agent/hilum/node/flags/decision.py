"""Which flags a newly published result calls for, given those that went before."""

import hashlib
import time

from hilum.analysis.priority import Priority
from hilum.clinical.observations import HOUR
from hilum.node.flags import wording
from hilum.node.flags.flag import Flag, Item, Kind, Status, Subject, lineage, recorded
from hilum.node.settings import Settings
from hilum.node.tables import JobRow, SeriesRow


def decide(job: JobRow, kind: Kind, settings: Settings) -> list[Flag]:
    """In the order of sending. The history is the kind's, so a worklist that moves keeps its own."""
    outcome, subject, now = job.outcome or {}, wording.subject_of(job.series), time.time()
    results = reversed(list(lineage(job.predecessor)))
    earlier = [flag for each in results for flag in recorded(each, kind) if not flag.held]
    standing = earlier[-1] if earlier and earlier[-1].status != Status.WITHDRAWN else None

    flags = []
    if standing and not standing.subject.is_still(subject):
        withdrawal = standing.but(id=_id(job, kind, "withdrawal"), status=Status.WITHDRAWN, at=now)
        flags.append(_dropping(withdrawal.but(items=(), notes=(wording.MISFILED,)), earlier))
        standing = None
    own = wording.priority_of(outcome)
    if not standing and (not own.height or is_old(job.series, settings) or _is_late(job, settings, now)):
        return flags

    priority = _highest(own, subject, earlier)
    name = _id(job, kind, "flag")
    flag = Flag(
        id=name,
        report_id=standing.report_id if standing else name[:16],
        status=Status.CORRECTED if standing else Status.RAISED,
        at=now,
        priority=priority,
        subject=subject,
        items=wording.items_of(outcome),
        notes=wording.notes_of(outcome, priority),
    )
    return flags if standing and flag.repeats(standing) else [*flags, _dropping(flag, earlier)]


def is_old(series: SeriesRow, settings: Settings) -> bool:
    return series.studied_at is not None and series.first_at - series.studied_at > HOUR * settings.flag_hours


def obstacle(subject: Subject, kind: Kind, settings: Settings) -> str | None:
    """Why a flag must be held. A webhook's receiver can go by the study's UID."""
    if kind != Kind.WEBHOOK and subject.missing:
        return f"the study has no {subject.missing}, so no worklist could file the flag"
    if kind == Kind.FHIR and not settings.fhir_system(subject.issuer):
        return f"fhir_systems has no entry for the issuer {subject.issuer!r}"
    return None


def _is_late(job: JobRow, settings: Settings, now: float) -> bool:
    """A sheet of old clinical values, say, gives new results for studies that were read long ago."""
    since = job.series.last_at if job.predecessor else job.published_at or now
    return now - since > HOUR * settings.flag_hours


def _highest(own: Priority, subject: Subject, earlier: list[Flag]) -> Priority:
    sent = (flag.priority for flag in earlier if flag.subject.is_still(subject))
    return max([own, *sent], key=lambda priority: priority.height)


def _dropping(flag: Flag, earlier: list[Flag]) -> Flag:
    """A receiver keeps an observation until it is told otherwise."""
    said = {item.code: item for each in earlier if each.report_id == flag.report_id for item in each.items}
    gone = sorted(said.keys() - {item.code for item in flag.items})
    return flag.but(dropped=tuple(Item(code=code, label=said[code].label) for code in gone))


def _id(job: JobRow, kind: Kind, role: str) -> str:
    """HL7 has room for 20 characters."""
    return hashlib.sha256(f"{job.name} {kind} {role}".encode()).hexdigest()[:20]
