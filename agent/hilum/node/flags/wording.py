"""What a flag says of a result."""

import re
from typing import Any

from hilum.analysis.findings import NOT_APPLICABLE, Detail, Value
from hilum.analysis.priority import Priority
from hilum.analysis.review import Verdict
from hilum.node.flags.flag import Item, Subject
from hilum.node.tables import SeriesRow

SCOPE = "Only lung opacities are assessed."
REJECTED = "A reader rejected the result, so disregard its findings."
CORRECTED = "A reader corrected the result."
LOWER = "The new result alone would not give this priority."
KEPT = "Hilum never lowers a priority."
MISFILED = (
    "The images were sent again under another patient id or accession number, "
    "so the flag may not belong to this patient or order. Check the priority of this order by hand."
)
_REASSURING = re.compile(r"(?<![a-z])(normal|routine)(?![a-z])", re.IGNORECASE)  # any plugin may say these


def subject_of(series: SeriesRow) -> Subject:
    names = ("patient_id", "issuer", "accession_number", "patient_name", "birth_date", "sex")
    texts = {name: _encodable(getattr(series, name) or "").strip() for name in names}
    uid = _encodable(series.study.study_instance_uid)
    return Subject(**texts, study_instance_uid=uid, studied_at=series.studied_at)


def priority_of(outcome: dict[str, Any]) -> Priority:
    """A rejected result asks for none."""
    rejected = _verdict(outcome) == Verdict.REJECTED
    return Priority.NOT_ASSESSED if rejected else Priority(outcome.get("priority", Priority.NOT_ASSESSED))


def items_of(outcome: dict[str, Any]) -> tuple[Item, ...]:
    if _verdict(outcome) == Verdict.REJECTED:
        return ()
    items = []
    if (percent := outcome.get("opacity_percent")) is not None:
        items.append(_item("OPACITY", "Opacity in the lungs", percent, "%"))
    for name, each in outcome.get("findings", {}).items():
        if "error" not in each and not each.get("abstains") and each["value"] != NOT_APPLICABLE:
            item = _item(name, each["label"], each["value"], each.get("unit", ""))
            items.append(item.but(flagged=bool(each.get("flag"))))
    return tuple(item for item in items if not _REASSURING.search(f"{item.code} {item.label} {item.text}"))


def notes_of(outcome: dict[str, Any], priority: Priority) -> tuple[str, ...]:
    """`priority` is the one that goes out."""
    if (verdict := _verdict(outcome)) == Verdict.REJECTED:
        return REJECTED, KEPT
    notes = [CORRECTED] if verdict == Verdict.CORRECTED else []
    if priority_of(outcome).height < priority.height:
        notes += [LOWER, KEPT]
    elif reasons := outcome.get("priority_reasons"):
        notes.append(f"Raised by {', '.join(reasons)}.")
    notes += [*outcome.get("warnings", ()), SCOPE]
    return tuple(_encodable(note) for note in notes if not _REASSURING.search(note))


def _verdict(outcome: dict[str, Any]) -> str | None:
    return (outcome.get("review") or {}).get("verdict")


def _item(code: str, label: str, value: Value, unit: str) -> Item:
    text = Detail(label, value, unit).text
    if isinstance(value, str):
        return Item(code=code, label=label, text=text)
    number = float(text.removesuffix(unit))  # as it is shown, so that noise makes no correction
    return Item(code=code, label=label, text=text, number=number, unit="[hnsf'U]" if unit == "HU" else unit)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
