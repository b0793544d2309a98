"""The destinations that the settings name."""

from hilum.node.ledger import Ledger
from hilum.node.outbox.commitment import Committer
from hilum.node.outbox.courier import Courier, Terms
from hilum.node.outbox.dicom import DicomTransport
from hilum.node.outbox.mllp import MllpTransport
from hilum.node.outbox.stow import StowTransport
from hilum.node.outbox.transport import Transport
from hilum.node.outbox.web import FhirTransport, WebhookTransport
from hilum.node.settings import Destination, Settings, decoded_key
from hilum.node.spool import Spool


def transports(settings: Settings) -> list[Transport]:
    """Making one opens no connection."""
    found: list[Transport] = [
        DicomTransport(settings.ae_title, each)
        if isinstance(each, Destination)
        else StowTransport(each, settings.stow_tokens().get(each.url))
        for each in settings.send_to
    ]
    found += map(MllpTransport, settings.hl7_to)
    if settings.fhir_to:
        token = settings.fhir_to_token.get_secret_value() if settings.fhir_to_token else None
        found.append(FhirTransport(settings.fhir_to.get_secret_value(), token))
    if settings.webhook_url and settings.webhook_key:
        key = decoded_key(settings.webhook_key)
        found.append(WebhookTransport(settings.webhook_url.get_secret_value(), key))
    return found


def carriers(settings: Settings, ledger: Ledger, spool: Spool) -> list[Courier | Committer]:
    """Each needs a loop of its own."""
    committing = [each for each in settings.named_in("commit_to") if isinstance(each, Destination)]
    found: list[Courier | Committer] = []
    for transport in transports(settings):
        terms = Terms(
            commit_seconds=60 * settings.commit_minutes * (transport.name in map(str, committing)),
            fallback=settings.fallback,
            overlays=transport.name in map(str, settings.named_in("overlays_to")),
        )
        found.append(Courier(ledger, spool, transport, terms))
    return [*found, *(Committer(settings, ledger, spool, each) for each in committing)]
