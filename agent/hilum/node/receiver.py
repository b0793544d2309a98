"""The storage SCP. It answers success only once the bytes are on disk, and decodes no pixels."""

import logging
from collections import defaultdict
from weakref import WeakKeyDictionary

from pydicom import Dataset, uid
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from hilum.imaging.header import CT_CLASSES
from hilum.node import network
from hilum.node.door import Door, TurnedAwayError
from hilum.node.settings import Settings

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 64
SUCCESS = 0x0000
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
    def __init__(self, settings: Settings, door: Door) -> None:
        self._settings = settings
        self._door = door
        self._numbers: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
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
        self._numbers[association] = self._door.open()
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
        sender = event.assoc.requestor.ae_title
        return store(self._door, self._numbers[event.assoc], sender, event)

    def _close(self, event: Event) -> None:
        if (number := self._numbers.get(event.assoc)) is not None:
            self._door.close(number, released=event.event is evt.EVT_RELEASED)


def store(door: Door, visit: int, sender: str, event: Event) -> Dataset | int:
    """The answer to a C-STORE."""
    try:
        door.admit(visit, sender, event.encoded_dataset())
    except TurnedAwayError as error:
        response = Dataset()
        response.Status = error.status
        response.ErrorComment = str(error).encode("ascii", "replace").decode().replace("\\", "/")[:64]
        return response
    return SUCCESS
