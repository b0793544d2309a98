"""The storage SCP. It answers success only once the bytes are on disk, and decodes no pixels."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from pathlib import Path
from weakref import WeakKeyDictionary

from pydicom import Dataset, uid
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from hilum.imaging import dicomfile
from hilum.imaging.errors import UnreadableError
from hilum.imaging.header import CT_CLASSES, Instance, describe
from hilum.node import network
from hilum.node.settings import Settings
from hilum.node.spool import Spool

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 64
SUCCESS, OUT_OF_RESOURCES, DOES_NOT_MATCH, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xA900, 0xC000
# Routers send whole studies, and would keep retrying an object that is turned away.
SOP_CLASSES = {Verification, *(context.abstract_syntax for context in AllStoragePresentationContexts)}
LOSSLESS = [
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
]
LOSSY = [uid.JPEG2000, uid.HTJ2K, uid.JPEGLSNearLossless, uid.JPEGExtended12Bit]


@dataclass(frozen=True)
class Stored:
    association: int | None  # None for a file found after a restart
    sender: str
    path: Path
    instance: Instance


@dataclass(frozen=True)
class Closed:
    association: int
    released: bool


class Receiver:
    def __init__(self, settings: Settings, spool: Spool, report: Callable[[Stored | Closed], None]) -> None:
        self._settings = settings
        self._spool = spool
        self._report = report
        self._numbers: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
        self._counter = count()
        self._entity = network.application_entity(settings.ae_title)
        self._entity.maximum_associations = MAX_ASSOCIATIONS
        self._entity.add_supported_context(Verification)

    def start(self) -> None:
        server = self._entity.start_server(
            (self._settings.listen_host, self._settings.port),
            block=False,
            evt_handlers=[
                (evt.EVT_CONN_OPEN, network.tune_socket),
                (evt.EVT_REQUESTED, self._negotiate),
                (evt.EVT_C_STORE, self._store),
                (evt.EVT_RELEASED, self._close),
                (evt.EVT_ABORTED, self._close),
            ],
        )
        assert server
        server.socket.listen(MAX_ASSOCIATIONS)  # type: ignore[union-attr]

    def stop(self) -> None:
        self._entity.shutdown()

    def _negotiate(self, event: Event) -> None:
        """Storage is offered only here, so a fault in this handler lets nobody in."""
        association, requestor = event.assoc, event.assoc.requestor
        title = getattr(requestor.primitive, "calling_ae_title", "")
        senders = self._settings.senders
        if senders and not any(sender.admits(title, str(requestor.address)) for sender in senders):
            log.warning("Rejected %r at %s, which is not among the allowed senders", title, requestor.address)
            association.acse.send_reject(0x01, 0x01, 0x03)
            association.kill()
            return
        self._numbers[association] = next(self._counter)
        offered: dict[str, dict[str, None]] = defaultdict(dict)
        for context in requestor.requested_contexts:
            if context.abstract_syntax and context.abstract_syntax in SOP_CLASSES:
                offered[context.abstract_syntax].update(dict.fromkeys(context.transfer_syntax))
        contexts = []
        for sop_class, syntaxes in offered.items():
            known = LOSSLESS + LOSSY if sop_class in CT_CLASSES else ALL_TRANSFER_SYNTAXES
            # The sender's own order spares it a conversion, but it is never asked to lose data.
            accepted = sorted(
                (each for each in syntaxes if each in known), key=lambda each: each not in LOSSLESS
            )
            contexts.append(build_context(sop_class, accepted or list(LOSSLESS)))
        association.acceptor.supported_contexts = contexts

    def _store(self, event: Event) -> Dataset | int:
        encoded = event.encoded_dataset()
        sender = event.assoc.requestor.ae_title
        try:
            with dicomfile.reading("The object"):
                dataset = dicomfile.parse(BytesIO(encoded), pixels=True)
                instance = describe(dataset, Path())
                if instance.frames:
                    dicomfile.check_pixel_data(dataset)
        except UnreadableError as error:
            log.warning("Refused a corrupt or truncated object from %r", sender)
            return _failure(CANNOT_UNDERSTAND, str(error).removeprefix("The object is "))
        if not (instance.study_instance_uid and instance.series_instance_uid):
            log.warning("Refused an object from %r that has no study or series UID", sender)
            return _failure(DOES_NOT_MATCH, "StudyInstanceUID or SeriesInstanceUID is empty")
        try:
            path = self._spool.receive(encoded)
        except OSError as error:
            log.error("Refused an object from %r: %s", sender, error.strerror)
            return _failure(OUT_OF_RESOURCES, f"cannot write to disk: {error.strerror}")
        self._report(Stored(self._numbers[event.assoc], sender, path, instance))
        return SUCCESS

    def _close(self, event: Event) -> None:
        if (number := self._numbers.get(event.assoc)) is not None:
            self._report(Closed(number, released=event.event is evt.EVT_RELEASED))


def _failure(status: int, comment: str) -> Dataset:
    response = Dataset()
    response.Status = status
    response.ErrorComment = comment.encode("ascii", "replace").decode().replace("\\", "/")[:64]
    return response
