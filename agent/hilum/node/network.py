"""What Hilum's two ends of a DICOM association share."""

from collections.abc import Sequence

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import SCP_SCU_RoleSelectionNegotiation
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from hilum import about
from hilum.node import inflow, tls
from hilum.node.settings import Destination

IMPLEMENTATION_CLASS_UID = "2.25.19995729335442436946385571457734160016"
IDLE_SECONDS = 120


class UnreachableError(Exception):
    """The destination could not be talked to. The message says why."""


def application_entity(ae_title: str) -> AE:
    entity = AE(ae_title)
    entity.implementation_class_uid = IMPLEMENTATION_CLASS_UID
    entity.implementation_version_name = f"HILUM_{about.VERSION}"
    entity.maximum_pdu_size = inflow.MAX_PDU_BYTES
    entity.connection_timeout = 10
    entity.dimse_timeout = entity.network_timeout = IDLE_SECONDS
    return entity


def associate(
    ae_title: str,
    destination: Destination,
    contexts: list[PresentationContext],
    roles: Sequence[SCP_SCU_RoleSelectionNegotiation] = (),
) -> Association:
    """The association is established, unless the destination accepted none of the contexts."""
    try:
        context = tls.client_context() if destination.tls else None
        association = application_entity(ae_title).associate(
            destination.host,
            destination.port,
            contexts,
            destination.ae_title,
            ext_neg=list(roles),
            max_pdu=inflow.MAX_PDU_BYTES,
            tls_args=(context, destination.host) if context else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, inflow.guard)],
        )
    except OSError as error:
        raise UnreachableError(f"its address cannot be used: {error.strerror}") from None
    except tls.CredentialsError as error:
        raise UnreachableError(str(error)) from None
    if association.is_rejected:
        reason = getattr(association.acceptor.primitive, "reason_str", "no reason given")
        raise UnreachableError(f"it rejected the association from {ae_title}: {reason}")
    if not association.is_established and not association.rejected_contexts:
        raise UnreachableError(
            f"TLS failed: {context.fault}" if context and context.fault else "it does not answer"
        )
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
