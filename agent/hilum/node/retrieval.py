"""Query/retrieve on the Study Root model: asking a PACS what it holds, and having it send that."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from pydicom import Dataset, uid
from pynetdicom import build_role, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import build_context
from pynetdicom.status import STATUS_PENDING, code_to_category

from hilum.imaging.header import CT_CLASSES, Instance, describe, is_distinctive, text
from hilum.node import inflow, network, receiver
from hilum.node.door import Door
from hilum.node.network import UnreachableError
from hilum.node.settings import Destination

FIND = "1.2.840.10008.5.1.4.1.2.2.1"
MODELS = {"get": "1.2.840.10008.5.1.4.1.2.2.3", "move": "1.2.840.10008.5.1.4.1.2.2.2"}
STORAGE = (*sorted(CT_CLASSES), uid.SecondaryCaptureImageStorage)  # a CT series may end in a captured page
STUDY_KEYS = (
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyDescription", "AccessionNumber"),
    *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
)
SERIES_KEYS = (
    *("SeriesInstanceUID", "Modality", "SeriesDescription", "BodyPartExamined"),
    "NumberOfSeriesRelatedInstances",
)
PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)  # a deflated answer could be of any size
DESTINATION_UNKNOWN = 0xA801
SILENCE_SECONDS = 600  # a PACS need not report progress, and may first recall a study from its archive
MANY_ANSWERS = 100  # from here on a PACS may have cut its answer short, and not every one says so


class RefusedError(UnreachableError):
    """The PACS was reached, and did not do as asked. No message quotes the PACS, so all can be logged."""


class CutShortError(RefusedError):
    pass


@dataclass(frozen=True)
class FoundStudy:
    header: Instance
    description: str

    @property
    def uid(self) -> str:
        return self.header.study_instance_uid


@dataclass(frozen=True)
class FoundSeries:
    uid: str
    images: int | None = None  # a PACS need not say
    modality: str = ""
    description: str = ""
    body_part: str = ""


class Sent(NamedTuple):
    """What the PACS says that it did."""

    images: int
    status: int
    failed: int

    @property
    def all(self) -> bool:
        return not self.failed and self.status in (0x0000, 0xB000)


class Archive:
    """One PACS, for one thread. Each request has its own association."""

    def __init__(self, ae_title: str, source: Destination) -> None:
        self.ae_title, self.source = ae_title, source
        self._open: Association | None = None
        self._closed = False

    def close(self) -> None:
        """From any thread. An open association would keep the process alive."""
        self._closed = True
        if association := self._open:
            association.abort()
            association.dimse.msg_queue.put((None, None))

    def studies(
        self, days: tuple[date, date] | None, *, patient_id: str = "", accession_number: str = ""
    ) -> list[FoundStudy]:
        """CT studies, newest first. A PACS matches loosely, so the caller must check whose they are."""
        keys = {
            "ModalitiesInStudy": "CT",
            "PatientID": _pattern(patient_id),
            "AccessionNumber": _pattern(accession_number),
        }
        found = {}
        for answer in self._find_within(days, dict.fromkeys(STUDY_KEYS, "") | keys):
            answer.SOPClassUID = FIND  # so that it is read just as an image's header is
            study = FoundStudy(describe(answer, Path()), text(answer, "StudyDescription"))
            if _names_one(study.uid):
                found[study.uid, study.header.patient] = study
        return sorted(found.values(), key=lambda study: study.header.studied_at or 0, reverse=True)

    def series(self, study_uid: str) -> list[FoundSeries]:
        found = {}
        for answer in self._find("SERIES", dict.fromkeys(SERIES_KEYS, "") | {"StudyInstanceUID": study_uid}):
            series_uid, modality, description, body_part, count = (text(answer, key) for key in SERIES_KEYS)
            if _names_one(series_uid) and text(answer, "StudyInstanceUID") in ("", study_uid):
                images = int(count) if count.isdecimal() else 0
                found[series_uid] = FoundSeries(series_uid, images or None, modality, description, body_part)
        return list(found.values())

    def methods(self) -> list[str]:
        """Those of "get" and "move" that the PACS negotiates."""
        with self._associate(FIND, *MODELS.values()) as association:
            return [method for method, model in MODELS.items() if _accepts(association, model)]

    def retrieve(
        self, method: str, study_uid: str, series_uids: Sequence[str], door: Door, tick: Callable[[], None]
    ) -> Sent:
        """`tick` is called at each sign of life. A C-MOVE's images come in through the receiver."""
        keys = _identifier("SERIES", {"StudyInstanceUID": study_uid, "SeriesInstanceUID": list(series_uids)})
        model, visit, whole = MODELS[method], door.open(), False

        def store(event: Event) -> Dataset | int:
            tick()
            # An object of another study would pass for a routed one.
            return receiver.store(door, visit, self.source.ae_title, event, study_uid)

        try:
            with self._associate(model) as association:
                association.dimse_timeout = association.network_timeout = SILENCE_SECONDS
                if method == "get":
                    association.bind(evt.EVT_C_STORE, store)
                    inflow.expect_objects(association, door.spool)
                    responses = association.send_c_get(keys, model)
                else:
                    responses = association.send_c_move(keys, self.ae_title, model)
                for status, _ in responses:  # noqa: B007
                    tick()
                code = self._code(status, f"C-{method.upper()}")
            completed, warned, failed = (
                status.get(f"NumberOf{kind}Suboperations") or 0 for kind in ("Completed", "Warning", "Failed")
            )
            sent = Sent(completed + warned, code, failed)
            whole = sent.all
            return sent
        finally:
            door.close(visit, released=whole)

    def _find_within(self, days: tuple[date, date] | None, keys: dict[str, str]) -> list[Dataset]:
        if not days:
            return self._find("STUDY", keys)
        first, last = days
        try:
            answers = self._find("STUDY", keys | {"StudyDate": f"{first:%Y%m%d}-{last:%Y%m%d}"})
            dates = {text(answer, "StudyDate") for answer in answers}
            heeded = all(f"{first:%Y%m%d}" <= each <= f"{last:%Y%m%d}" for each in dates)
            if first == last or len(answers) < MANY_ANSWERS or not heeded:
                return answers
        except CutShortError:
            if first == last:
                raise
        middle = first + (last - first) // 2
        halves = (first, middle), (middle + timedelta(1), last)
        return [answer for half in halves for answer in self._find_within(half, keys)]

    def _find(self, level: str, keys: dict[str, str]) -> list[Dataset]:
        with self._associate(FIND) as association:
            responses = list(association.send_c_find(_identifier(level, keys), FIND))
            code = self._code(responses[-1][0], "C-FIND")
        answers = [answer for _, answer in responses if answer]
        if code and answers:
            raise CutShortError(f"it cut its answer short at {len(answers)} matches (status {code:04X})")
        if code:
            raise RefusedError(f"it refused C-FIND (status {code:04X}): allow {self.ae_title} to query it")
        return answers

    def _code(self, status: Dataset, service: str) -> int:
        if "Status" not in status or code_to_category(status.Status) == STATUS_PENDING:
            raise UnreachableError(
                f"it broke off a {service}, as some do until {self.ae_title} is allowed to send one"
            )
        return int(status.Status)

    @contextmanager
    def _associate(self, model: str, *others: str) -> Iterator[Association]:
        # Some archives refuse to retrieve on an association that could not also query.
        contexts = [build_context(each, list(PLAIN)) for each in dict.fromkeys([FIND, model, *others])]
        storage = STORAGE if MODELS["get"] in (model, *others) else ()
        # A context for each syntax, so that the PACS can send each image as it holds it.
        syntaxes = dict.fromkeys([uid.ExplicitVRLittleEndian, *receiver.LOSSLESS, *receiver.LOSSY])
        contexts += [build_context(kind, syntax) for kind in storage for syntax in syntaxes]
        roles = [build_role(kind, scp_role=True) for kind in storage]
        if self._closed:
            raise UnreachableError("the node is stopping")
        association = self._open = network.associate(self.ae_title, self.source, contexts, roles)
        try:
            if self._closed:
                raise UnreachableError("the node is stopping")
            if not _accepts(association, model):
                service = next((name for name, each in MODELS.items() if each == model), "find").upper()
                raise RefusedError(f"it does not offer Study Root C-{service} to {self.ae_title}")
            yield association
        except BaseException:
            if association.is_established:
                association.abort()
            raise
        else:
            association.release()
        finally:
            self._open = None


def _accepts(association: Association, model: str) -> bool:
    accepted = association.accepted_contexts if association.is_established else []
    takes_ct = any(each.abstract_syntax == uid.CTImageStorage and each.as_scp for each in accepted)
    return any(each.abstract_syntax == model for each in accepted) and (takes_ct or model != MODELS["get"])


def _identifier(level: str, keys: dict[str, Any]) -> Dataset:
    identifier = Dataset()
    if not all(str(value).isascii() for value in keys.values()):  # older archives refuse UTF-8
        identifier.SpecificCharacterSet = "ISO_IR 192"
    identifier.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(identifier, keyword, value)
    return identifier


def _pattern(value: str) -> str:
    """DICOM cannot escape a wildcard or a list's separator. This is the narrowest key that matches them."""
    return re.sub(r"[*\\]", "?", value)


def _names_one(unique_key: str) -> bool:
    """An empty UID, a pattern or an anonymiser's dummy would retrieve other patients' images."""
    return is_distinctive(unique_key) and bool(re.fullmatch(r"[\w.-]+", unique_key, re.ASCII))
