"""Delivering by C-STORE. A retry sends the stored object again, so its UIDs never change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO

from pydicom import Dataset, dcmread, uid
from pynetdicom.association import Association
from pynetdicom.presentation import build_context
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from hilum.imaging.dicomfile import reading
from hilum.imaging.errors import UnreadableError
from hilum.node import network
from hilum.node.flags.flag import Kind
from hilum.node.outbox.transport import RefusedError, UnansweredError, UnsupportedError, failure
from hilum.node.settings import Destination

CLASSES = (
    uid.SecondaryCaptureImageStorage,
    uid.SegmentationStorage,
    uid.ComprehensiveSRStorage,
    uid.EncapsulatedPDFStorage,
)
CONTEXTS = [
    build_context(sop_class, syntax)
    for sop_class in CLASSES
    for syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
]


class DicomTransport:
    kind = Kind.DICOM

    def __init__(self, ae_title: str, destination: Destination) -> None:
        self.name = str(destination)
        self._ae_title = ae_title
        self._destination = destination

    @contextmanager
    def open(self) -> Iterator[Callable[[bytes], None]]:
        association = network.associate(self._ae_title, self._destination, CONTEXTS)
        try:
            yield partial(_store, association)
        finally:
            association.release()

    def echo(self) -> str:
        network.echo(self._ae_title, self._destination)
        return "it answers C-ECHO"


def _store(association: Association, content: bytes) -> None:
    try:
        with reading("the file"):
            dataset = dcmread(BytesIO(content))
    except UnreadableError as error:
        raise RefusedError(f"the stored result cannot be read: {error}") from None
    accepted = {context.abstract_syntax for context in association.accepted_contexts}
    if dataset.SOPClassUID not in accepted:
        # One that takes not even a picture has shut the node out, and may yet be set up to take all.
        kind = UnsupportedError if uid.SecondaryCaptureImageStorage in accepted else RefusedError
        raise kind(f"it does not accept {dataset.SOPClassUID.name}")
    response = association.send_c_store(dataset) if association.is_established else Dataset()
    if "Status" not in response:
        raise UnansweredError("it broke off without an answer")
    if code_to_category(response.Status) not in (STATUS_SUCCESS, STATUS_WARNING):
        answer = f"it answered 0x{response.Status:04X} {response.get('ErrorComment', '')}".strip()
        raise failure(response.Status, answer)
