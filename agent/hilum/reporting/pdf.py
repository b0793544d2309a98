"""The report as a PDF, and as a DICOM object, for a site whose viewer shows no SR."""

import re

import highdicom as hd
from pydicom import Dataset
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian

from hilum import about
from hilum.analysis.findings import Answer, one_line
from hilum.analysis.measurements import Extent
from hilum.analysis.result import Analysis
from hilum.reporting.concepts import Colour, segment_of
from hilum.reporting.edition import Edition
from hilum.reporting.key_image import BADGES, ROWS
from hilum.reporting.overlays import draw_views, key_slices
from hilum.reporting.pdf_file import BLACK, HEIGHT, WIDTH, Page, legible, length, to_bytes, wrap
from hilum.segmentation.masks import Lung, Opacity

TITLE = f"{about.NAME} chest CT report"
LEFT, RIGHT, TOP, BOTTOM = 44, WIDTH - 44, 52, HEIGHT - 66
GAP, CAPTION, VIEW_HEIGHT = 4, 13, 126
DIM, RULE, AMBER, WHITE = (95, 104, 116), (214, 218, 224), (160, 85, 0), (255, 255, 255)
COLUMNS = {"Volume": 235, "Ground glass": 305, "Consolidation": 378, "Opacity": 435}  # right edges


class _Flow:
    """Writes down the page, and on to the next."""

    def __init__(self) -> None:
        self.pages, self.y = [Page()], TOP - 20.0

    def room(self, height: float) -> Page:
        if self.y + height > BOTTOM:
            self.pages.append(Page())
            self.y = TOP
        return self.pages[-1]

    def paragraph(self, text: str, size: float = 9, colour: Colour = BLACK, *, bold: bool = False) -> None:
        for line in wrap(text, size, RIGHT - LEFT, bold=bold):
            page = self.room(1.35 * size)
            self.y += 1.35 * size
            page.text(LEFT, self.y, line, size, colour, bold=bold)

    def rule(self, room_below: float = 30) -> None:
        self.y += 9
        self.room(room_below).box(LEFT, self.y, RIGHT - LEFT, 0.6, RULE)
        self.y += 3


def render_pdf(analysis: Analysis, edition: Edition | None) -> bytes:
    flow = _Flow()
    flow.paragraph(TITLE, 16, bold=True)
    flow.y += 3
    for line in _patient(edition.header) if edition else ():
        flow.paragraph(line, 9.5)
    _headline(flow, analysis)
    review = analysis.review
    for warning in analysis.warnings:
        flow.paragraph(warning, 10, AMBER, bold=True)
    if review and review.verifies:
        flow.paragraph(review.statement, 10)
    if edition and edition.predecessor:
        flow.paragraph(f"Replaces {about.NAME}'s earlier result for this study.", 10)
    _views(flow, analysis)
    _table(flow, analysis)
    for answer in sorted(analysis.answers, key=lambda each: each.plugin != "diagnosis"):
        _finding(flow, answer)
    for number, page in enumerate(flow.pages, 1):
        _margins(
            page, f"page {number} of {len(flow.pages)}", edition.header if edition and number > 1 else None
        )
    return to_bytes(flow.pages, TITLE)


def build_encapsulated_pdf(edition: Edition, document: bytes) -> Dataset:
    dataset = hd.base.SOPClass(
        study_instance_uid=edition.header.StudyInstanceUID,
        sop_class_uid=EncapsulatedPDFStorage,
        modality="DOC",
        transfer_syntax_uid=ExplicitVRLittleEndian,
        **edition.arguments("pdf"),
    )
    dataset.copy_patient_and_study_information(
        edition.stand_in(EncapsulatedPDFStorage, **edition.uids("pdf"))
    )
    dataset.ConversionType = "WSD"  # made by a workstation
    dataset.BurnedInAnnotation = "YES"  # it names the patient
    for keyword in ("ContentDate", "ContentTime", "AcquisitionDateTime"):
        setattr(dataset, keyword, dataset.get(keyword))
    dataset.DocumentTitle = f"{TITLE}. {edition.analysis.notice}"
    dataset.ConceptNameCodeSequence = []
    dataset.MIMETypeOfEncapsulatedDocument = "application/pdf"
    dataset.EncapsulatedDocument = document + b"\0" * (len(document) % 2)
    dataset.EncapsulatedDocumentLength = len(document)
    return dataset


def _patient(header: Dataset) -> list[str]:
    """Of a name's forms, DICOM puts the alphabetic one first."""
    name = next((each for each in str(header.PatientName).split("=") if each.strip("^ ")), "")
    family, *others = name.split("^")
    name = ", ".join(filter(None, [family, " ".join(others).strip()]))
    lines = [
        {
            "Patient": name,
            "id": header.PatientID,
            "born": _date(header.PatientBirthDate),
            "sex": header.PatientSex,
        },
        {"Study of": _date(header.StudyDate), "accession number": header.AccessionNumber},
    ]
    texts = (
        "; ".join(f"{label} {_marked(value)}" for label, value in line.items() if value) for line in lines
    )
    return [text[0].upper() + text[1:] for text in texts if text]


def _marked(value: object) -> str:
    text = one_line(str(value).replace("\\", "/"), 200)
    return text if legible(text) == text else f"{legible(text)} (transliterated)"


def _date(text: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", str(text or ""))


def _headline(flow: _Flow, analysis: Analysis) -> None:
    measured, (label, colour) = analysis.study.measurements, BADGES[analysis.priority]
    flow.y += 12
    page, y = flow.room(34), flow.y
    page.box(LEFT, y, 124, 30, colour)
    page.text(LEFT + 62, y + 19.5, label, 12, WHITE, bold=True, anchor=0.5)
    seen = "the lungs" if analysis.study.coverage.complete else "the visible lung"
    page.text(
        LEFT + 136, y + 14, f"Opacity in {measured.total.opacity_percent:.1f}% of {seen}", 15, bold=True
    )
    counts = f"Lobes involved: {measured.infected_lobes} of 5. Lesions: {measured.lesion_count}."
    page.text(LEFT + 136, y + 28, f"{counts} {about.NOTICE}", 9, DIM)
    flow.y += 34


def _views(flow: _Flow, analysis: Analysis) -> None:
    width = (RIGHT - LEFT - GAP) / 2
    pixels = round(2.5 * width), round(2.5 * VIEW_HEIGHT)
    views = draw_views(analysis.study, key_slices(analysis.study), pixels)
    flow.y += 8
    page = flow.room(2 * (CAPTION + VIEW_HEIGHT + GAP))
    for place, (view, caption) in enumerate(zip(views, ("Upper", "Middle", "Lower", "Coronal"), strict=True)):
        x, y = LEFT + place % 2 * (width + GAP), flow.y + place // 2 * (CAPTION + VIEW_HEIGHT + GAP)
        page.box(x, y, width, CAPTION + 1, (0, 0, 0))
        page.picture(x, y + CAPTION, width, VIEW_HEIGHT, view)
        for text, anchor in (("R", 0), (caption, 0.5), ("L", 1)):
            page.text(x + 5 + anchor * (width - 10), y + 10, text, 8, WHITE, anchor=anchor)
    flow.y += 2 * (CAPTION + VIEW_HEIGHT + GAP)


def _table(flow: _Flow, analysis: Analysis) -> None:
    measured = analysis.study.measurements
    page = flow.room(14 * (len(ROWS) + 1))
    flow.y += 12
    page.text(LEFT, flow.y, "Lobes are estimated", 8, DIM)
    for title, x in COLUMNS.items():
        page.text(x, flow.y, title, 8, DIM, anchor=1)
    for kind, title in zip(Opacity, ("Ground glass", "Consolidation"), strict=True):
        page.box(COLUMNS[title] - length(title, 8) - 9, flow.y - 6, 6, 6, segment_of(kind).colour)
    for part in ROWS:
        flow.y += 14
        segment = segment_of(part)
        if isinstance(part, Lung):
            page.box(LEFT, flow.y - 10.5, RIGHT - LEFT, 0.6, RULE)
            page.text(LEFT, flow.y, segment.name, 9, bold=True)
            _row(page, flow.y, measured.lungs[part])
        else:
            page.box(LEFT + 2, flow.y - 6, 6, 6, segment.colour)
            page.text(LEFT + 13, flow.y, segment.name, 9)
            _row(page, flow.y, measured.lobes[part])


def _row(page: Page, y: float, extent: Extent) -> None:
    if extent.opacity_percent is None:
        page.text(COLUMNS["Opacity"], y, "not seen", 9, AMBER, anchor=1)
        return
    volumes = extent.ml, extent.ground_glass_ml, extent.consolidation_ml
    texts = [*(f"{ml:.0f} ml" for ml in volumes), f"{extent.opacity_percent:.1f}%"]
    for text, edge in zip(texts, COLUMNS.values(), strict=True):
        page.text(edge, y, text, 9, anchor=1)
    x = COLUMNS["Opacity"] + 12.0
    scale = (RIGHT - x) / extent.ml
    page.box(x, y - 7, RIGHT - x, 7, RULE)
    for kind, ml in zip(Opacity, volumes[1:], strict=True):
        if scale * ml >= 0.2:  # a viewer draws even an empty box as a line
            page.box(x, y - 7, scale * ml, 7, segment_of(kind).colour)
            x += scale * ml


def _finding(flow: _Flow, answer: Answer) -> None:
    if (finding := answer.finding) is None:
        return  # a warning has named it
    flow.rule(45)
    flow.paragraph(f"{finding.label}: {finding.text}", 11, AMBER if finding.flag else BLACK, bold=True)
    flow.paragraph("; ".join(f"{each.label}: {each.text}" for each in finding.details.values()))
    flow.paragraph(" ".join(finding.reasons))
    flow.paragraph(". ".join(filter(None, [finding.basis, f"{answer.plugin} {answer.version}"])), 7.5, DIM)


def _margins(page: Page, place: str, header: Dataset | None) -> None:
    """A printed page may part from the others."""
    for line in _patient(header)[:1] if header else ():
        page.text(LEFT, TOP - 12, next(wrap(line, 8, RIGHT - LEFT)), 8, DIM)
    page.text(LEFT, BOTTOM + 20, about.NOTICE, 9, bold=True)
    page.text(RIGHT, BOTTOM + 20, f"{about.NAME} {about.VERSION}, {place}", 8, DIM, anchor=1)
    for number, line in enumerate(wrap(about.SCOPE, 7.5, RIGHT - LEFT)):
        page.text(LEFT, BOTTOM + 31 + 9 * number, line, 7.5, DIM)
