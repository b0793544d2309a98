"""The storage SCP. It answers success only once the bytes are on disk, and decodes no pixels."""

import logging
import ssl
from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from pydicom import Dataset, uid
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from hilum.imaging.header import CT_CLASSES
from hilum.node import inflow, network
from hilum.node.door import Door, TurnedAwayError
from hilum.node.listener import Listener
from hilum.node.outbox import commitment
from hilum.node.settings import Settings

log = logging.getLogger(__name__)

SUCCESS, HIGH_PRIORITY = 0x0000, 1
STRANGER, TOO_MANY = (1, 1, 3), (2, 3, 2)  # a rejection's result, source and reason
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


class Receiver:
    def __init__(self, settings: Settings, door: Door, reports: commitment.Reports | None = None) -> None:
        self._reports = reports if settings.commit_to else None
        self._settings = settings
        self._door = door
        self._numbers: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
        self._entity = network.application_entity(settings.ae_title)
        self._entity.add_supported_context(Verification)
        handlers = [
            (evt.EVT_REQUESTED, self._negotiate),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_RELEASED, lambda event: self._close(event.assoc, released=True)),
            (evt.EVT_ABORTED, lambda event: self._close(event.assoc)),
        ]
        self._listener = Listener(self._entity, handlers, self._close)

    def start(self) -> None:
        """An `OSError` has the address as its `filename`."""
        settings = self._settings
        for port in filter(None, dict.fromkeys((settings.port, settings.tls_port))):
            credentials = settings.credentials if port == settings.tls_port else None
            try:
                self._listener.listen(settings.listen_host, port, credentials)
            except OSError as error:
                self.stop()
                raise OSError(error.errno, error.strerror, f"{settings.listen_host}:{port}") from None

    def stop(self, grace_seconds: float = 0) -> None:
        """New associations are refused at once, and open ones are cut when the grace has run out."""
        self._listener.stop(grace_seconds)

    def _negotiate(self, event: Event) -> None:
        """Storage is offered only here, so a fault in this handler lets nobody in."""
        association, requestor = event.assoc, event.assoc.requestor
        if rejection := self._rejection(association):
            association.acse.send_reject(*rejection)
            association.kill()
            return
        self._numbers[association] = self._door.open()
        inflow.expect_objects(association, self._door.spool)
        offered: dict[str, dict[str, None]] = defaultdict(dict)
        for context in requestor.requested_contexts:
            if context.abstract_syntax and context.abstract_syntax in SOP_CLASSES:
                offered[context.abstract_syntax].update(dict.fromkeys(context.transfer_syntax))
        contexts = []
        for sop_class, syntaxes in offered.items():
            known = syntaxes_of(sop_class)
            # The sender's own order spares it a conversion, but it is never asked to lose data.
            accepted = sorted(
                (each for each in syntaxes if each in known), key=lambda each: each not in LOSSLESS
            )
            contexts.append(build_context(sop_class, accepted or list(LOSSLESS)))
        if self._reports:
            contexts.append(commitment.report_context())
            association.bind(evt.EVT_N_EVENT_REPORT, self._reports)
        association.acceptor.supported_contexts = contexts

    def _rejection(self, association: Association) -> tuple[int, int, int] | None:
        title = getattr(association.requestor.primitive, "calling_ae_title", "")
        address = str(association.requestor.address)
        entries = [sender for sender in self._settings.senders if sender.admits(title, address)]
        entries = [sender for sender in entries if sender.ae_title != "*"] or entries
        secure = isinstance(getattr(association.dul.socket, "socket", None), ssl.SSLSocket)
        if self._settings.senders and not entries:
            cause, rejection = "is not among the allowed senders", STRANGER
        elif entries and not secure and all(sender.tls for sender in entries):
            cause, rejection = "must use TLS", STRANGER
        elif not self._listener.admit(association):
            cause, rejection = "found every association in use", TOO_MANY
        else:
            return None
        log.warning("Rejected %r at %s, which %s", title, address, cause)
        return rejection

    def _store(self, event: Event) -> Dataset | int:
        sender = event.assoc.requestor.ae_title
        return store(self._door, self._numbers[event.assoc], sender, event)

    def _close(self, association: Association, *, released: bool = False) -> None:
        if (number := self._numbers.pop(association, None)) is not None:
            self._door.close(number, released=released)


def syntaxes_of(sop_class: str) -> Sequence[str]:
    """Only CT is ever decoded."""
    return LOSSLESS + LOSSY if sop_class in CT_CLASSES else ALL_TRANSFER_SYNTAXES


def store(door: Door, visit: int, sender: str, event: Event, study_uid: str | None = None) -> Dataset | int:
    """The answer to a C-STORE."""
    pressed = getattr(event.request, "Priority", None) == HIGH_PRIORITY
    try:
        door.admit(visit, sender, inflow.encoded(event), study_uid=study_uid, pressed=pressed)
    except TurnedAwayError as error:
        response = Dataset()
        response.Status = error.status
        response.ErrorComment = str(error).encode("ascii", "replace").decode().replace("\\", "/")[:64]
        return response
    return SUCCESS
