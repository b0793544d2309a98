"""STOW-RS. Each part goes through the same door as a C-STORE, as soon as it is whole."""

from mmap import ACCESS_READ
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from xml.etree import ElementTree

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse
from pydicom import Dataset, config
from pydicom.dataelem import DataElement
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from hilum.imaging import dicomfile, limits
from hilum.imaging.errors import UnreadableError
from hilum.imaging.header import text
from hilum.node.door import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, TurnedAwayError
from hilum.node.inflow import IN_MEMORY_BYTES, Mapped
from hilum.node.receiver import syntaxes_of
from hilum.web.guard import DICOMWEB, Sender, Visit

router = APIRouter(prefix=DICOMWEB.removeprefix("/api"), tags=["DICOMweb"])

DICOM, JSON, XML = "application/dicom", "application/dicom+json", "application/dicom+xml"
NATIVE_MODEL = "http://dicom.nema.org/PS3.19/models/NativeDICOM"
UNKNOWN_SYNTAX = 0xC122
MAX_PARTS = limits.MAX_SERIES_FRAMES
BODY = {"requestBody": {"content": {"multipart/related": {"schema": {"type": "string", "format": "binary"}}}}}


@router.post("/studies", openapi_extra=BODY)
async def store_instances(visit: Sender) -> Response:
    """DICOM files as `multipart/related`. What the answer names as stored is safely on disk."""
    return await _receive(visit, None)


@router.post("/studies/{study}", openapi_extra=BODY)
async def store_instances_of_study(study: str, visit: Sender) -> Response:
    """The same, but an object of another study is refused."""
    return await _receive(visit, study)


async def _receive(visit: Visit, study_uid: str | None) -> Response:
    headers = visit.request.headers
    boundary = _boundary(headers.get("content-type", ""))
    await run_in_threadpool(visit.saw, "stored by STOW-RS", None)
    parts, fault = _Parts(visit, study_uid), None
    try:
        visit.node.spool.check_room(int(headers.get("content-length", 0)))
        parser, size = MultipartParser(boundary, parts.callbacks), 0
        async for chunk in visit.request.stream():
            if (size := size + len(chunk)) > limits.MAX_FILE_BYTES:  # a chunked body names no length
                raise HTTPException(413, f"The limit is {limits.MAX_FILE_BYTES >> 20} MiB.")
            await run_in_threadpool(parser.write, chunk)
    except FormParserError, ClientDisconnect:
        parts.ended = False
    except OSError as error:
        fault = HTTPException(503, f"It cannot be written to disk: {error.strerror}.")
    except HTTPException as error:
        fault = error
    finally:
        parts.close()
    if not (fault or (parts.ended and (parts.stored or parts.failed))):
        fault = HTTPException(400, "The multipart body is malformed, cut short or empty.")
    if fault and not parts.stored:
        raise fault
    return _answer(parts, fault, headers.get("accept", ""))


def _boundary(content_type: str) -> bytes:
    kind, options = parse_options_header(content_type)
    if kind.lower() != b"multipart/related" or options.get(b"type", DICOM.encode()).lower() != DICOM.encode():
        raise HTTPException(415, f'Send multipart/related; type="{DICOM}".')
    if not options.get(b"boundary"):
        raise HTTPException(400, "The Content-Type names no boundary.")
    return options[b"boundary"]


class _Parts:
    """A request stands for an association: its studies are not complete before it ends."""

    def __init__(self, visit: Visit, study_uid: str | None) -> None:
        self._door, self._spool, self._study_uid = visit.node.door, visit.node.spool, study_uid
        self._sender = f"stow:{visit.caller.name.removesuffix(' (token)')}"
        self._association = self._door.open()
        self._file = self._new_file()
        self.stored: list[Dataset] = []
        self.failed: list[Dataset] = []
        self.ended = False
        self.callbacks: Any = {"on_part_data": self._write, "on_part_end": self._admit, "on_end": self._end}

    def close(self) -> None:
        self._file.close()
        self._door.close(self._association, released=self.ended and not self.failed)

    def _new_file(self) -> IO[bytes]:
        return SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(self._spool.scratch))

    def _write(self, data: bytes, start: int, end: int) -> None:
        if self._file.tell() > IN_MEMORY_BYTES:
            self._spool.check_room(self._file.tell())
        self._file.write(data[start:end])

    def _end(self) -> None:
        self.ended = True

    def _admit(self) -> None:
        if len(self.stored) + len(self.failed) >= MAX_PARTS:
            raise HTTPException(413, f"The limit is {MAX_PARTS} parts.")
        file, self._file, item = self._file, self._new_file(), Dataset()
        try:
            with file:
                is_large = file.tell() > IN_MEMORY_BYTES
                file.seek(0)
                _identify(file, item)
                file.seek(0)
                encoded = Mapped(file.fileno(), 0, access=ACCESS_READ) if is_large else file.read()
            self._door.admit(self._association, self._sender, encoded, study_uid=self._study_uid)
        except TurnedAwayError as error:
            item.FailureReason = error.status
        (self.failed if "FailureReason" in item else self.stored).append(item)


def _identify(file: IO[bytes], item: Dataset) -> None:
    """Names the object in `item`, and does what an association's negotiation would have done."""
    try:
        with dicomfile.reading("It"):
            _, meta = dicomfile.parse_meta(file)
            for name in ("SOPClassUID", "SOPInstanceUID"):
                if value := text(meta, f"MediaStorage{name}")[:64]:
                    item.add(DataElement(f"Referenced{name}", "UI", value, validation_mode=config.IGNORE))
            sop_class, syntax = text(meta, "MediaStorageSOPClassUID"), text(meta, "TransferSyntaxUID")
    except UnreadableError as error:
        raise TurnedAwayError(CANNOT_UNDERSTAND, str(error)) from None
    if syntax and syntax not in syntaxes_of(sop_class):
        raise TurnedAwayError(UNKNOWN_SYNTAX, "its transfer syntax is not supported")


def _answer(parts: _Parts, fault: HTTPException | None, accept: str) -> Response:
    answer = Dataset()
    answer.RetrieveURL = None  # nothing is retrieved from Hilum
    named = [item for item in parts.failed if len(item) == 3]
    others = [item.FailureReason for item in parts.failed if len(item) < 3]
    if fault:
        others.append(CANNOT_UNDERSTAND if fault.status_code == 400 else OUT_OF_RESOURCES)
    if named:
        answer.FailedSOPSequence = named
    if parts.stored:
        answer.ReferencedSOPSequence = parts.stored
    if others:
        answer.OtherFailuresSequence = [_failure(reason) for reason in others]
    if parts.stored:
        status = 202 if named or others else 200
    else:
        status = 503 if any(item.FailureReason == OUT_OF_RESOURCES for item in parts.failed) else 409
    if "xml" in accept and "json" not in accept:
        root = _as_xml(answer, ElementTree.Element("NativeDicomModel", xmlns=NATIVE_MODEL))
        return Response(ElementTree.tostring(root, "utf-8", xml_declaration=True), status, media_type=XML)
    return JSONResponse(answer.to_json_dict(), status, media_type=JSON)


def _failure(reason: int) -> Dataset:
    item = Dataset()
    item.FailureReason = reason
    return item


def _as_xml(dataset: Dataset, parent: ElementTree.Element) -> ElementTree.Element:
    for each in dataset:
        names = {"tag": f"{each.tag:08X}", "vr": str(each.VR), "keyword": each.keyword}
        attribute = ElementTree.SubElement(parent, "DicomAttribute", names)
        if each.VR == "SQ":
            for number, item in enumerate(each.value, 1):
                _as_xml(item, ElementTree.SubElement(attribute, "Item", number=str(number)))
        elif not each.is_empty:
            ElementTree.SubElement(attribute, "Value", number="1").text = str(each.value)
    return parent
