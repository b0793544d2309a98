"""The facts about one DICOM object that decide what is done with it."""

import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from hilum import about
from hilum.imaging import dicomfile
from hilum.imaging.dicomfile import File
from hilum.imaging.errors import LimitError
from hilum.imaging.limits import MAX_SLICES, MAX_TEXT_LENGTH

CT_CLASSES = {uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage}
SEG_CLASSES = {uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7"}  # the second is a label map
FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTImageFrameTypeSequence",
    "CTReconstructionSequence",
)
MAX_NUMBER = 1e12  # it rules out NaN too, and nothing that is computed from such numbers overflows


@dataclass(frozen=True, slots=True)
class Frame:
    """One CT slice. Geometry that is absent or malformed is an empty tuple."""

    index: int
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    thickness: float | None
    acquisition: tuple[str, ...]
    kernel: str
    image_type: tuple[str, ...]
    slope: float
    intercept: float
    rescale_type: str


@dataclass(frozen=True, slots=True)
class Instance:
    """Text that is absent is an empty string. Only CT images have frames."""

    file: File
    sop_class_uid: str
    sop_instance_uid: str
    study_instance_uid: str
    series_instance_uid: str
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: str
    age_years: float | None
    sex: str
    studied_at: float | None  # seconds since the epoch
    contrast_agent: bool
    accession_number: str
    modality: str
    manufacturer: str
    series_number: str
    series_description: str
    number: int | None
    matrix: tuple[int, int]
    frames: tuple[Frame, ...]

    @property
    def patient(self) -> tuple[str, ...]:
        return patient_key(self.patient_id, self.patient_name, self.birth_date)

    @property
    def is_own(self) -> bool:
        """An edited copy may still name Hilum as its maker, but lacks a UID that is derived from content."""
        number = re.fullmatch(r"2\.25\.([0-9]{1,39})", self.sop_instance_uid)
        derived = number and uuid.UUID(int=int(number[1]) % 2**128).version == 5
        return self.manufacturer == about.NAME and bool(derived)

    @property
    def identity(self) -> str:
        """What a resent image shares with its first copy. Some anonymisers give every slice one UID."""
        position = self.frames[0].position if self.frames else ()
        return " ".join([self.sop_instance_uid, *(f"{value:.2f}" for value in position)])


def patient_key(patient_id: str, name: str, birth_date: str) -> tuple[str, ...]:
    """Anonymisers can give everyone one id, so the name and the date of birth count too."""
    return patient_id, name.casefold().strip("^= "), birth_date


def is_distinctive(uid: str) -> bool:
    """Whether a UID can be trusted to be unique, unlike the "", "0" or "ANON" of some anonymisers."""
    return len(uid) > 8 and uid.count(".") >= 2


def read_header(file: File) -> Instance:
    with dicomfile.reading(file.name):
        return describe(dicomfile.load(file, pixels=False), file)


def describe(dataset: Dataset, file: File) -> Instance:
    sop_class = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
    is_ct = sop_class in CT_CLASSES
    if not sop_class or not dataset or (is_ct and not dataset.get("BitsAllocated")):
        raise ValueError("the header is cut short")
    number = _numbers([dataset], "InstanceNumber", 1)
    matrix = (int(dataset.Rows), int(dataset.Columns)) if is_ct else (0, 0)
    if is_ct and not all(0 < size < 1 << 16 for size in matrix):
        raise ValueError("Rows or Columns is not a size")
    return Instance(
        file=file,
        sop_class_uid=sop_class,
        sop_instance_uid=text(dataset, "SOPInstanceUID"),
        study_instance_uid=text(dataset, "StudyInstanceUID"),
        series_instance_uid=text(dataset, "SeriesInstanceUID"),
        patient_id=text(dataset, "PatientID"),
        issuer=text(dataset, "IssuerOfPatientID"),
        patient_name=text(dataset, "PatientName"),
        birth_date=text(dataset, "PatientBirthDate"),
        age_years=_age_years(dataset),
        sex=text(dataset, "PatientSex").upper(),
        studied_at=_studied_at(dataset),
        contrast_agent="ContrastBolusAgentSequence" in dataset
        or text(dataset, "ContrastBolusAgent").upper() not in ("", "NO", "NONE"),
        accession_number=text(dataset, "AccessionNumber"),
        modality=text(dataset, "Modality"),
        manufacturer=text(dataset, "Manufacturer"),
        series_number=text(dataset, "SeriesNumber"),
        series_description=text(dataset, "SeriesDescription"),
        number=int(number[0]) if number else None,
        matrix=matrix,
        frames=_frames(dataset) if is_ct else (),
    )


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(_strings([dataset], keyword))


def _age_years(dataset: Dataset) -> float | None:
    """Anonymisers write an age of zero, or a birth on the day of the study, for unknown."""
    if (age := re.fullmatch(r"(\d{1,3})([DWMY])", text(dataset, "PatientAge").upper())) and int(age[1]):
        return int(age[1]) / {"D": 365.25, "W": 52.18, "M": 12, "Y": 1}[age[2]]
    born, scanned = (re.sub(r"\D", "", text(dataset, key)) for key in ("PatientBirthDate", "StudyDate"))
    if len(born) == len(scanned) == 8 and born < scanned:
        return (int(scanned) - int(born)) / 10_000  # exact in whole years
    return None


def _studied_at(dataset: Dataset) -> float | None:
    """Local time, unless the header has a zone. A date alone means its noon."""
    date, clock = (re.sub(r"\D", "", text(dataset, key)) for key in ("StudyDate", "StudyTime"))
    zone = text(dataset, "TimezoneOffsetFromUTC")
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(f"{date}T{clock[:6] or '12'}{zone}").timestamp()
    return None


def _frames(dataset: Dataset) -> tuple[Frame, ...]:
    if "PerFrameFunctionalGroupsSequence" not in dataset:
        return (_frame(0, [dataset]),)
    if (count := int(dataset.NumberOfFrames)) > MAX_SLICES:
        raise LimitError(f"past the limit of {MAX_SLICES} frames")
    per_frame = dataset.PerFrameFunctionalGroupsSequence
    if len(per_frame) != count or not count:
        raise ValueError(f"it describes {len(per_frame)} of {count} frames")
    shared = [item for group in _first(dataset, "SharedFunctionalGroupsSequence") for item in _macros(group)]
    return tuple(_frame(index, [*_macros(group), *shared, dataset]) for index, group in enumerate(per_frame))


def _macros(group: Dataset) -> list[Dataset]:
    return [item for keyword in FUNCTIONAL_GROUPS for item in _first(group, keyword)]


def _first(dataset: Dataset, keyword: str) -> list[Dataset]:
    """These sequences have one item. More would be searched again for every frame."""
    return list(islice(dataset.get(keyword) or (), 1))


def _frame(index: int, places: list[Dataset]) -> Frame:
    (thickness,) = _numbers(places, "SliceThickness", 1) or (0.0,)
    (slope,) = _numbers(places, "RescaleSlope", 1) or (1.0,)
    (intercept,) = _numbers(places, "RescaleIntercept", 1) or (0.0,)
    acquisition = ("FrameAcquisitionNumber", "StackID", "TemporalPositionIndex") if len(places) > 1 else ()
    return Frame(
        index=index,
        position=_numbers(places, "ImagePositionPatient", 3),
        orientation=_numbers(places, "ImageOrientationPatient", 6),
        pixel_spacing=_numbers(places, "PixelSpacing", 2),
        thickness=thickness if thickness > 0 else None,
        acquisition=tuple("".join(_strings(places, key)) for key in ("AcquisitionNumber", *acquisition)),
        kernel=" ".join(_strings(places, "ConvolutionKernel")),
        image_type=tuple(map(str.upper, _strings(places, "FrameType") or _strings(places, "ImageType"))),
        slope=slope,
        intercept=intercept,
        rescale_type="".join(_strings(places, "RescaleType")).upper(),
    )


def _strings(places: list[Dataset], keyword: str) -> list[str]:
    """The values of an attribute, from the first place that has any."""
    for place in places:
        value: Any = place.get(keyword)
        if value is not None and value != "":
            parts = value if isinstance(value, MultiValue | list) else [value]
            strings = [str(part).strip() for part in parts]
            if len("\\".join(strings)) > MAX_TEXT_LENGTH:
                raise LimitError(f"past the limit of {MAX_TEXT_LENGTH} characters in {keyword}")
            return strings
    return []


def _numbers(places: list[Dataset], keyword: str, count: int) -> tuple[float, ...]:
    try:
        values = tuple(map(float, _strings(places, keyword)))
    except ValueError:
        return ()
    return values if len(values) == count and all(abs(value) < MAX_NUMBER for value in values) else ()
