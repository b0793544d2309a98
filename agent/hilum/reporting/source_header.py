"""The patient and study attributes that results inherit, made valid whatever the source holds."""

import re
from contextlib import suppress

from pydicom import Dataset
from pydicom.valuerep import DA, TM

from hilum.imaging import dicomfile
from hilum.imaging.header import Instance, text

UTF8 = "ISO_IR 192"
REQUIRED = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "ReferringPhysicianName",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "StudyInstanceUID",
    "FrameOfReferenceUID",
    "PositionReferenceIndicator",
)
OPTIONAL = (
    "IssuerOfPatientID",
    "PatientAge",
    "StudyDescription",
    "LossyImageCompression",
    "LossyImageCompressionMethod",
    "LossyImageCompressionRatio",
)
ISSUERS = ("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence")


def source_header(instance: Instance) -> Dataset:
    """Text is decoded here and written as UTF-8. Identifiers stay as they are: the PACS files by them."""
    source = dicomfile.load(instance.file, pixels=False)
    header = Dataset()
    header.SpecificCharacterSet = UTF8
    for keyword in (*REQUIRED, *OPTIONAL):
        value = _repair(keyword, text(source, keyword))
        if value or keyword in REQUIRED:
            setattr(header, keyword, value)
    for keyword in ISSUERS:
        for item in source.get(keyword) or []:
            item.decode()
            setattr(header, keyword, [item])
    return header


def _repair(keyword: str, value: str) -> str:
    if keyword == "PatientSex":
        return value[0].upper() if value.upper() in ("M", "MALE", "F", "FEMALE", "O", "OTHER") else ""
    if keyword == "PatientAge":
        return value.upper().zfill(4) if re.fullmatch(r"\d{1,3}[DWMY]", value.upper()) else ""
    if keyword.endswith(("Date", "Time")):
        with suppress(ValueError):
            value = re.sub(r"[-./]" if keyword.endswith("Date") else ":", "", value)
            (DA if keyword.endswith("Date") else TM)(value)
            return value
        return ""
    return value
