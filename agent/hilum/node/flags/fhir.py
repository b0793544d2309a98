"""A flag as a FHIR R4 transaction: one DiagnosticReport and its Observations."""

import json
import re
import uuid
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from hilum import about
from hilum.analysis.findings import one_line
from hilum.analysis.priority import Priority
from hilum.node.flags.flag import REPORT_CODE, REPORT_TITLE, Flag, Item, Status, Subject
from hilum.node.settings import Settings

ROOT = "urn:oid:2.25.19995729335442436946385571457734160016"
CODES, IDENTIFIERS = f"{ROOT}.1", f"{ROOT}.2"
HL7 = "http://terminology.hl7.org/CodeSystem"
PRIORITIES = {Priority.HIGH: "asap", Priority.URGENT: "stat"}
IN_ERROR = "entered-in-error"
STATUSES = {Status.RAISED: "preliminary", Status.CORRECTED: "corrected", Status.WITHDRAWN: IN_ERROR}

Json = dict[str, Any]


def encode(flag: Flag, settings: Settings) -> bytes:
    """Each entry is an update by Hilum's own identifier: a repeat adds nothing, and no other is touched."""
    subject = flag.subject
    common = {
        "basedOn": [_order(subject, settings)],
        "subject": _patient(subject, settings),
        "effectiveDateTime": instant(flag.at if subject.studied_at is None else subject.studied_at),
        "issued": instant(flag.at),
    }
    current, dropped = (
        [_entry(f"{flag.report_id}-{item.code}", _observation(flag, item, status) | common) for item in items]
        for items, status in ((flag.observations, STATUSES[flag.status]), (flag.dropped, IN_ERROR))
    )
    study = {"system": "urn:dicom:uid", "value": f"urn:oid:{subject.study_instance_uid}"}
    report = {
        "resourceType": "DiagnosticReport",
        "status": IN_ERROR if flag.status == Status.WITHDRAWN else "preliminary",
        "category": [_concept(f"{HL7}/v2-0074", "CT")],
        "code": _concept(CODES, REPORT_CODE, REPORT_TITLE),
        **common,
        "result": [{"reference": entry["fullUrl"]} for entry in current],
        "imagingStudy": [{"type": "ImagingStudy", "identifier": study}],
        "conclusion": one_line(flag.summary, 1 << 16),
    }
    bundle = {
        "resourceType": "Bundle",
        "identifier": {"system": IDENTIFIERS, "value": flag.id},
        "type": "transaction",
        "timestamp": instant(flag.at),
        "entry": [_entry(flag.report_id, report), *current, *dropped],
    }
    return json.dumps(bundle, ensure_ascii=False).encode()


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _observation(flag: Flag, item: Item, status: str) -> Json:
    resource: Json = {
        "resourceType": "Observation",
        "status": status,
        "category": [_concept(f"{HL7}/observation-category", "imaging")],
        "code": _concept(CODES, item.code, item.label),
        "device": {"display": f"{about.NAME} {about.VERSION}"},
        "note": [{"text": about.NOTICE}],
    }
    if item.code == "PRIORITY":
        system = "http://hl7.org/fhir/request-priority"
        resource["valueCodeableConcept"] = _concept(system, PRIORITIES[flag.priority], item.text)
    elif item.number is not None:
        unit = {"unit": item.unit, "system": "http://unitsofmeasure.org", "code": item.unit.strip()}
        resource["valueQuantity"] = {"value": item.number} | (unit if item.unit else {})
    elif item.text:
        resource["valueString"] = one_line(item.text, 1 << 16)
    if code := flag.abnormality(item):
        resource["interpretation"] = [_concept(f"{HL7}/v3-ObservationInterpretation", code)]
    return resource


def _patient(subject: Subject, settings: Settings) -> Json:
    """The server resolves the search, and refuses the whole unless exactly one patient matches."""
    system = settings.fhir_system(subject.issuer) or ""
    return {
        "reference": _search("Patient", system, subject.patient_id),
        "identifier": {"system": system, "value": subject.patient_id},
    }


def _order(subject: Subject, settings: Settings) -> Json:
    system = {"system": settings.fhir_accession_system} if settings.fhir_accession_system else {}
    identifier = {"type": _concept(f"{HL7}/v2-0203", "ACSN"), **system, "value": subject.accession_number}
    return {"type": "ServiceRequest", "identifier": identifier}


def _entry(name: str, resource: Json) -> Json:
    return {
        "fullUrl": uuid.uuid5(uuid.NAMESPACE_URL, f"{IDENTIFIERS}|{name}").urn,
        "resource": resource | {"identifier": [{"system": IDENTIFIERS, "value": name}]},
        "request": {"method": "PUT", "url": _search(resource["resourceType"], IDENTIFIERS, name)},
    }


def _search(kind: str, system: str, value: str) -> str:
    parts = (quote(re.sub(r"[\\,$|]", r"\\\g<0>", each), safe=":/") for each in (system, value))
    return f"{kind}?identifier={'|'.join(parts)}"


def _concept(system: str, code: str, text: str = "") -> Json:
    return {"coding": [{"system": system, "code": code}]} | ({"text": text} if text else {})
