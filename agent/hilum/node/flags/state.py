"""How a result's flag stands, for a reader."""

from hilum.node import routing
from hilum.node.flags import wording
from hilum.node.flags.decision import is_old
from hilum.node.flags.flag import PREFIX, WITHDRAWAL, Kind, Status, lineage, recorded
from hilum.node.settings import Settings
from hilum.node.tables import DeliveryRow, DeliveryState, JobRow

WORST_FIRST = (DeliveryState.FAILED, DeliveryState.HELD, DeliveryState.PENDING)


def state_of(job: JobRow, settings: Settings) -> tuple[str, str | None] | None:
    """Sent, pending, held, failed or none, and why. None if no flag is configured or called for.

    An earlier result's flag counts too: it stands if nothing in it has changed.
    """
    if not (settings.hl7_to or settings.fhir_to or settings.webhook_url):
        return None
    rows = [row for each in lineage(job) for row in each.deliveries if row.file.startswith(PREFIX)]
    if not rows:
        called_for = wording.priority_of(job.outcome or {}).height and job.series.study.fetched_until is None
        return ("none", _why_none(job, settings)) if called_for and job.published_at else None
    worst = next((row for state in WORST_FIRST for row in reversed(rows) if row.state == state), None)
    reasons = ([_trouble(worst)] if worst else []) + _misfiled(job)
    return str(worst.state) if worst else "sent", " ".join(reasons) or None


def _trouble(row: DeliveryRow) -> str:
    what = "The withdrawal of an earlier flag" if row.file.startswith(WITHDRAWAL) else "The flag"
    if row.state == DeliveryState.HELD:
        return f"{what} is held: {row.error}."
    if row.error:
        return f"{what} is not at {row.destination}: {row.error.removesuffix('.')}."
    return f"{what} is on its way to {row.destination}."


def _misfiled(job: JobRow) -> list[str]:
    flags = (flag for each in lineage(job) for kind in Kind for flag in recorded(each, kind))
    subjects = (flag.subject for flag in flags if flag.status == Status.WITHDRAWN)
    return [
        f"An earlier flag was for the patient id {patient!r} and the accession number {accession!r}. "
        "Hilum withdraws it, but lowers no priority: check that order."
        for patient, accession in dict.fromkeys((each.patient_id, each.accession_number) for each in subjects)
    ]


def _why_none(job: JobRow, settings: Settings) -> str:
    if job.series.study.pulled:
        return "The study was pulled from the PACS, so it raises no flag."
    if routing.recorded(job.series).flags_to == ():
        return "A routing rule sends its flag to nobody."
    limit = f"more than {settings.flag_hours:g} hours"
    if is_old(job.series, settings):
        reason = f"The study was {limit} old when it came, so it raises no flag: see the setting flag_hours."
    else:
        reason = (
            f"The result came before flags were set up, or {limit} after its images: "
            "see the setting flag_hours."
        )
    missing = wording.subject_of(job.series).missing
    return f"{reason} It also has no {missing}." if missing else reason
