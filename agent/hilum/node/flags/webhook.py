"""A flag as a webhook's event, signed as Standard Webhooks says."""

import hmac
import json
import time
import uuid
from base64 import b64encode
from typing import Any

from hilum import about
from hilum.node.flags.fhir import instant
from hilum.node.flags.flag import Flag
from hilum.node.settings import Settings


def encode(flag: Flag, settings: Settings) -> bytes:
    """Of the patient, it holds only the id."""
    subject = flag.subject
    data = {
        "report_id": flag.report_id,
        "priority": flag.priority,
        "patient_id": subject.patient_id or None,
        "issuer": subject.issuer or settings.issuer or None,
        "accession_number": subject.accession_number or None,
        "study_instance_uid": subject.study_instance_uid,
        "studied_at": None if subject.studied_at is None else instant(subject.studied_at),
        "summary": flag.summary,
        "findings": [item.model_dump() for item in flag.items],
    }
    return _event(flag.id, f"flag.{flag.status}", flag.at, data)


def ping() -> bytes:
    """An event that tries the address and the secret."""
    return _event(uuid.uuid4().hex, "ping", time.time(), {})


def signed_headers(body: bytes, key: bytes) -> dict[str, str]:
    """Each try is signed afresh, since a receiver turns down an old signature."""
    name, now = json.loads(body)["id"], int(time.time())
    signature = hmac.digest(key, f"{name}.{now}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": name,
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }


def _event(name: str, kind: str, at: float, data: dict[str, Any]) -> bytes:
    event = {"id": name, "type": kind, "timestamp": instant(at), "data": data | {"notice": about.NOTICE}}
    return json.dumps(event, ensure_ascii=False).encode()
