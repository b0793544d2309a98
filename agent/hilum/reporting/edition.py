"""What the DICOM objects of one result share: their patient, their sources and their UIDs."""

import hashlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import Dataset

from hilum import about
from hilum.analysis.priority import Priority
from hilum.analysis.result import Analysis
from hilum.imaging.stack import Slice, Stack
from hilum.reporting.concepts import SEGMENTS, plugin_segments
from hilum.reporting.source_header import UTF8, source_header
from hilum.reporting.summary import describe

NAMESPACE = uuid.UUID("0f0b1c4e-8a53-4d0c-9d3e-6c1f7b5a2e90")
FIRST_SERIES_NUMBER = 9000
MAX_DESCRIPTION = 64
PRIORITIES = {Priority.URGENT: "URGENT", Priority.HIGH: "HIGH", Priority.NOT_ASSESSED: "NOT ASSESSED"}
NAMES = ("PatientName", "ReferringPhysicianName")
TITLES = {"key": "key image", "seg": "segmentation", "sr": "report", "pdf": "PDF"}


@dataclass(frozen=True)
class Predecessor:
    """The SR of the result that a new one replaces."""

    series_instance_uid: str
    sop_instance_uid: str
    revision: int


def derive_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(NAMESPACE, json.dumps(parts)).int}"


class Edition:
    """UIDs derive from all that shapes the content: equal content gets equal UIDs, a change new ones."""

    def __init__(self, analysis: Analysis, stack: Stack, predecessor: Predecessor | None) -> None:
        self.analysis = analysis
        self.stack = stack
        self.predecessor = predecessor
        self.plugin_segments = dict(enumerate(plugin_segments(analysis.answers), len(SEGMENTS) + 1))
        self.revision = predecessor.revision + 1 if predecessor else 1
        self.comments = " ".join([about.NOTICE, about.SCOPE, *analysis.warnings])[:10_000]
        first = stack.slices[0].instance
        self.header = source_header(first)
        content = [
            self.header.to_json_dict(),
            first.series_instance_uid,
            [(item.instance.sop_instance_uid, item.frame.index) for item in stack.slices],
            stack.grid.affine.round(4).tolist(),
            describe(analysis),  # measurements and radiomics stand for the pixels and the masks
        ]
        self.fingerprint = hashlib.sha256(json.dumps(content).encode()).hexdigest()
        # Anonymisers leave UIDs empty, and references cannot be.
        self.source_series_uid = first.series_instance_uid or derive_uid(self.fingerprint, "source")
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
            self.header[keyword].value = self.header[keyword].value or derive_uid(self.fingerprint, keyword)

    def uid(self, *role: object) -> str:
        return derive_uid(self.fingerprint, self.predecessor and self.predecessor.sop_instance_uid, *role)

    def uids(self, kind: str) -> dict[str, str]:
        return {
            "series_instance_uid": self.uid(kind, "series"),
            "sop_instance_uid": self.uid(kind, "instance"),
        }

    def source_uid(self, item: Slice) -> str:
        return item.instance.sop_instance_uid or derive_uid(self.fingerprint, item.instance.identity)

    def source_references(self) -> dict[str, str]:
        """The SOP class of each source instance, by its UID."""
        return {self.source_uid(item): item.instance.sop_class_uid for item in self.stack.slices}

    def summary(self, *, pdf: bool = False) -> dict[str, Any]:
        objects = {kind: self.uids(kind) for kind in TITLES if pdf or kind != "pdf"}
        return {"fingerprint": self.fingerprint, "revision": self.revision, **objects}

    def description(self, kind: str) -> str:
        """For a site with only a PACS, whose list of series is all the worklist there is."""
        analysis = self.analysis
        said = "REJECTED" if analysis.rejected else PRIORITIES.get(analysis.priority, "")
        percent = f"{analysis.study.measurements.total.opacity_percent:.0f}%"
        musts = [
            "" if analysis.study.coverage.complete else "INCOMPLETE",
            "replaces earlier" if self.predecessor else "",
            "research use",
        ]
        extras = [[f"{percent} opacity", TITLES[kind]], [f"{percent} opacity"], [percent], []]
        texts = (
            ", ".join(filter(None, [said, *each, *musts]))
            for each in extras[-1 if analysis.rejected else 0 :]
        )
        return next(whole for text in texts if len(whole := f"{about.NAME} {text}") <= MAX_DESCRIPTION)

    def arguments(self, kind: str) -> dict[str, Any]:
        """What each highdicom constructor takes."""
        return {
            **self.uids(kind),
            "series_number": FIRST_SERIES_NUMBER + 10 * (self.revision - 1) + list(TITLES).index(kind) + 1,
            "series_description": self.description(kind),
            "instance_number": 1,
            "manufacturer": about.NAME,
            "manufacturer_model_name": about.NAME,
            "software_versions": about.VERSION,
            "device_serial_number": "0",
            "specific_character_set": UTF8,
        }

    def stand_in(self, sop_class_uid: str, sop_instance_uid: str, series_instance_uid: str) -> Dataset:
        """A header for an object of this study, for highdicom to copy from and refer to.

        It has no names, since highdicom's warnings about them would put them in the log.
        """
        dataset = Dataset()
        dataset.update(self.header)
        for keyword in NAMES:
            dataset.add_new(keyword, "PN", None)
        dataset.SOPClassUID = sop_class_uid
        dataset.SOPInstanceUID = sop_instance_uid
        dataset.SeriesInstanceUID = series_instance_uid
        return dataset

    def save(self, dataset: Dataset, path: Path) -> None:
        for keyword in NAMES:
            dataset.add_new(keyword, "PN", self.header[keyword].value)
        dataset.save_as(path, enforce_file_format=True)
