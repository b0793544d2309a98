"""What Hilum's two ends of a DICOM association share."""

import socket
import sys
from collections.abc import Sequence

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import SCP_SCU_RoleSelectionNegotiation
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from hilum import about
from hilum.node.settings import Destination

IMPLEMENTATION_CLASS_UID = "2.25.19995729335442436946385571457734160016"
MAX_PDU_BYTES = 1 << 20


class UnreachableError(Exception):
    """The destination could not be talked to. The message says why."""


def application_entity(ae_title: str) -> AE:
    entity = AE(ae_title)
    entity.implementation_class_uid = IMPLEMENTATION_CLASS_UID
    entity.implementation_version_name = f"HILUM_{about.VERSION}"
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.connection_timeout = 10
    entity.dimse_timeout = entity.network_timeout = 120
    return entity


def tune_socket(event: Event) -> None:
    """Nagle's algorithm costs 40 ms a message on either side, and pynetdicom reads only 4 kB at a time."""
    transport = event.assoc.dul.socket
    assert transport
    assert transport.socket
    connection = transport.socket
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def recv(nr_bytes: int) -> bytearray:
        data = bytearray()
        while len(data) < nr_bytes:
            if sys.platform == "linux":  # a peer with Nagle's algorithm waits for this acknowledgement
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (part := connection.recv(min(nr_bytes - len(data), MAX_PDU_BYTES))):
                break
            data += part
        return data

    transport.recv = recv  # type: ignore[method-assign]


def associate(
    ae_title: str,
    destination: Destination,
    contexts: list[PresentationContext],
    roles: Sequence[SCP_SCU_RoleSelectionNegotiation] = (),
) -> Association:
    """The association is established, unless the destination accepted none of the contexts."""
    try:
        association = application_entity(ae_title).associate(
            destination.host,
            destination.port,
            contexts,
            destination.ae_title,
            ext_neg=list(roles),
            evt_handlers=[(evt.EVT_CONN_OPEN, tune_socket)],
        )
    except OSError as error:
        raise UnreachableError(f"its address cannot be used: {error.strerror}") from None
    if association.is_rejected:
        reason = getattr(association.acceptor.primitive, "reason_str", "no reason given")
        raise UnreachableError(f"it rejected the association from {ae_title}: {reason}")
    if not association.is_established and not association.rejected_contexts:
        raise UnreachableError("it does not answer")
    _reserve_responses(association)
    return association


def _reserve_responses(association: Association) -> None:
    """Only a call that waits for a message gets it.

    pynetdicom also polls for requests, and pauses that during a C-STORE by a flag that can be stale. On a
    busy machine the poll then discards the response, and the call waits for its timeout.
    """
    get_msg = association.dimse.get_msg
    association.dimse.get_msg = lambda block=False: get_msg(block) if block else (None, None)  # type: ignore[method-assign]


def echo(ae_title: str, destination: Destination) -> None:
    association = associate(ae_title, destination, [build_context(Verification)])
    try:
        if not association.is_established or association.send_c_echo().get("Status") != 0:
            raise UnreachableError("it refused C-ECHO")
    finally:
        association.release()
