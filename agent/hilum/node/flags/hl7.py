"""A flag as an HL7 v2.5.1 ORU^R01 message, and the answer to it."""

import re
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from hilum.analysis.priority import Priority
from hilum.node.flags.flag import REPORT_CODE, REPORT_TITLE, Flag, Item, Status
from hilum.node.settings import Settings

SCHEME = "99HILUM"  # as in the SR
PRIORITIES = {Priority.HIGH: ("A", "ASAP"), Priority.URGENT: ("S", "Stat")}  # table 0485
STATUSES = {Status.RAISED: "P", Status.CORRECTED: "C", Status.WITHDRAWN: "W"}  # table 0085
_ESCAPES = str.maketrans(
    {chr(code): f"\\X{code:02X}\\" for code in (*range(32), 127)}  # among them, all that frame a message
    | {letter: f"\\{name}\\" for letter, name in zip("|^~\\&", "FSRET", strict=True)}
)


class Acknowledgement(NamedTuple):
    code: str
    control_id: str
    text: str


def encode(flag: Flag, settings: Settings) -> bytes:
    """There is no ORC, so nothing here can change the order's status."""
    subject, priority = flag.subject, PRIORITIES[flag.priority]
    header = {
        2: "^~\\&",
        3: _field(settings.ae_title),
        4: _field(settings.hl7_sending_facility),
        5: _field(settings.hl7_receiving_application),
        6: _field(settings.hl7_receiving_facility),
        7: _time(flag.at),
        9: "ORU^R01^ORU_R01",
        10: flag.id,
        11: "P",
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    patient = {
        1: "1",
        3: _field(subject.patient_id, "", "", subject.issuer or settings.issuer),
        5: _name(subject.patient_name),
        7: _date(subject.birth_date),
        8: subject.sex if subject.sex in ("M", "F", "O") else "",
    }
    request = {
        1: "1",
        3: _field(flag.report_id, "HILUM"),
        4: _field(REPORT_CODE, REPORT_TITLE, SCHEME),
        7: _time(flag.at if subject.studied_at is None else subject.studied_at),
        18: _field(subject.accession_number),
        22: _time(flag.at),
        24: "CT",
        25: "P",
        27: _field(*[""] * 5, priority[0]),
    }
    observations = [
        *(_observation(flag, item, STATUSES[flag.status]) for item in flag.observations),
        *(_observation(flag, item, "W" if flag.status == Status.WITHDRAWN else "D") for item in flag.dropped),
        {2: "ST", 3: "113014^DICOM Study^DCM", 5: _field(subject.study_instance_uid), 11: "O"},
    ]
    segments = [
        _segment("MSH", header),
        _segment("PID", patient),
        _segment("OBR", request),
        _segment("NTE", {1: "1", 3: _field(flag.headline)}),
        _segment("TQ1", {1: "1", 9: _field(*priority, "HL70485")}),
        *(_segment("OBX", {1: str(number)} | each) for number, each in enumerate(observations, 1)),
    ]
    return "".join(segments).encode()


def control_id(message: bytes) -> str:
    return message.split(b"|", 10)[9].decode()


def read_acknowledgement(reply: bytes) -> Acknowledgement | None:
    """None unless it is a message with exactly one MSA."""
    lines = re.split(r"[\r\n]+", reply.decode(errors="replace").strip())
    if not (match := re.match(r"MSH(\W)", lines[0])):
        return None
    segments = [[*line.split(match[1]), *[""] * 8] for line in lines]
    answers = [fields for fields in segments if fields[0] == "MSA"]
    if len(answers) != 1:
        return None
    _, code, answered, text, *_ = answers[0]
    errors = (fields[8] or fields[3] for fields in segments if fields[0] == "ERR")
    return Acknowledgement(code, answered, text or next(errors, ""))


def _observation(flag: Flag, item: Item, status: str) -> dict[int, str]:
    value = item.text if item.number is None else f"{Decimal(str(item.number)).normalize():f}"
    return {
        2: "TX" if item.number is None else "NM",
        3: _field(item.code, item.label, SCHEME),
        5: _field(value),
        6: item.unit and _field(item.unit, "", "UCUM"),
        8: flag.abnormality(item),
        11: status,
        14: _time(flag.at),
    }


def _segment(name: str, fields: dict[int, str]) -> str:
    first = 2 if name == "MSH" else 1  # MSH-1 is the bar itself
    values = (fields.get(number, "") for number in range(first, max(fields) + 1))
    return "|".join([name, *values]).rstrip("|") + "\r"


def _field(*components: str) -> str:
    # Two quotes would tell the receiver to delete what it has.
    escaped = ("\\X22\\\\X22\\" if each == '""' else each.translate(_ESCAPES) for each in components)
    return "^".join(escaped).rstrip("^")


def _name(name: str) -> str:
    """DICOM's alphabetic, ideographic and phonetic forms become repeats. Prefix and suffix change places."""
    forms = []
    for code, group in zip("AIP", name.split("=", 2), strict=False):
        family, given, middle, prefix, suffix, *_ = [*group.split("^", 4), *[""] * 4]
        if group.strip("^ "):
            forms.append(_field(family, given, middle, suffix, prefix, "", "", code if "=" in name else ""))
    return "~".join(forms) or "^^^^^^U"  # PID-5 is required, and U means unspecified


def _date(text: str) -> str:
    try:
        return datetime.fromisoformat(text).date().isoformat().replace("-", "")
    except ValueError:
        return ""


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y%m%d%H%M%S%z")[:19]
