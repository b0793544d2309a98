"""The destinations that the settings name."""

from hilum.node.outbox.dicom import DicomTransport
from hilum.node.outbox.mllp import MllpTransport
from hilum.node.outbox.transport import Transport
from hilum.node.outbox.web import FhirTransport, WebhookTransport
from hilum.node.settings import Settings, decoded_key


def transports(settings: Settings) -> list[Transport]:
    """Making one opens no connection."""
    found: list[Transport] = [DicomTransport(settings.ae_title, each) for each in settings.send_to]
    found += map(MllpTransport, settings.hl7_to)
    if settings.fhir_to:
        token = settings.fhir_to_token.get_secret_value() if settings.fhir_to_token else None
        found.append(FhirTransport(settings.fhir_to.get_secret_value(), token))
    if settings.webhook_url and settings.webhook_key:
        key = decoded_key(settings.webhook_key)
        found.append(WebhookTransport(settings.webhook_url.get_secret_value(), key))
    return found
