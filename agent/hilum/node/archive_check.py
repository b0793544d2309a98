"""What `hilum doctor` can learn of a PACS, without retrieving or storing an object."""

import socket
import uuid
from ipaddress import ip_address

from hilum.node.importer import what_it_needs
from hilum.node.outbox import commitment
from hilum.node.retrieval import Archive, RefusedError
from hilum.node.settings import Destination, Settings


def check_archive(settings: Settings, source: Destination) -> str:
    archive = Archive(settings.ae_title, source)
    archive.studies(None, patient_id=uuid.uuid4().hex[:16])
    methods = [each for each in archive.methods() if settings.retrieve_by in ("auto", each)]
    if not methods:
        wanted = "C-GET or C-MOVE" if settings.retrieve_by == "auto" else f"C-{settings.retrieve_by.upper()}"
        raise RefusedError(f"it answers C-FIND, but does not offer {wanted} to {settings.ae_title}")
    if "move" in methods and not _may_send(settings, source):
        methods.remove("move")
        if not methods:
            raise RefusedError(
                f"it cannot send what a C-MOVE asks for: add {source.ae_title} at its address to `senders`"
            )
    offered = " and ".join(f"C-{each.upper()}" for each in methods)
    needs = what_it_needs(methods[0], settings.ae_title)
    return f"it answers C-FIND, and offers {offered}. Only a retrieval shows the rest: {needs}"


def check_commitment(settings: Settings, destination: Destination) -> str:
    commitment.associate(settings.ae_title, destination).release()
    if _may_send(settings, destination):
        return f"it offers storage commitment. To report, it must know {settings.ae_title}'s address and port"
    return (
        "it offers storage commitment, but is not among `senders`: it can report only on the same association"
    )


def _may_send(settings: Settings, source: Destination) -> bool:
    addresses = {str(each[4][0]) for each in socket.getaddrinfo(source.host, source.port)}
    if not settings.senders:
        return any(ip_address(each).is_loopback for each in addresses)
    return any(sender.admits(source.ae_title, each) for sender in settings.senders for each in addresses)
