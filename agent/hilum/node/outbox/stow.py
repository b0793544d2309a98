"""Delivering by STOW-RS, one object a request."""

import json
import uuid
from base64 import b64encode
from collections.abc import Callable
from contextlib import nullcontext, suppress
from io import BytesIO
from typing import Any
from xml.etree import ElementTree

from hilum.imaging import dicomfile
from hilum.imaging.errors import UnreadableError
from hilum.node.flags.flag import Kind
from hilum.node.network import UnreachableError
from hilum.node.outbox.transport import RefusedError, UnansweredError, failure
from hilum.node.outbox.web import MALFORMED, Endpoint, check_status
from hilum.node.settings import WebDestination

STORED, FAILED, OTHER_FAILURES = "00081199", "00081198", "0008119A"
INSTANCE_UID, FAILURE_REASON = "00081155", "00081197"


class StowTransport(Endpoint):
    kind = Kind.DICOM

    def __init__(self, destination: WebDestination, token: str | None) -> None:
        super().__init__(destination.url)
        self.name = str(destination)
        self._path = f"{self._url.path.removesuffix('/studies')}/studies"
        self._headers = {"Accept": "application/dicom+json"}
        if token:  # a bearer token cannot hold a colon
            basic = f"Basic {b64encode(token.encode()).decode()}"
            self._headers["Authorization"] = basic if ":" in token else f"Bearer {token}"

    def open(self) -> nullcontext[Callable[[bytes], None]]:
        return nullcontext(self._send)

    def echo(self) -> str:
        """Servers differ in what they make of no object, but look at the path and the token first."""
        status, _ = self._post()
        if 300 <= status < 400 or status in (401, 403, 404, 405) or status > 500:
            raise UnreachableError(f"it answered {status} to an empty STOW-RS request")
        return f"it answered {status} to an empty STOW-RS request, so the path and the token pass"

    def _post(self, *objects: bytes) -> tuple[int, bytes]:
        boundary = uuid.uuid4().hex
        kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
        head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
        parts = [piece for each in objects for piece in (head, each, b"\r\n")]
        body = b"".join([*parts, f"--{boundary}--\r\n".encode()])
        return self._request(self._path, self._headers | {"Content-Type": kind}, body)

    def _send(self, content: bytes) -> None:
        try:
            with dicomfile.reading("the file"):
                instance_uid = dicomfile.parse(BytesIO(content), pixels=False).SOPInstanceUID
        except UnreadableError as error:
            raise RefusedError(f"the stored result cannot be read: {error}") from None
        status, body = self._post(content)
        stored, reasons = _read(body)
        if reasons:  # some answer 200 whatever became of the object
            raise failure(reasons[0], f"it answered {status}, with the failure reason 0x{reasons[0]:04X}")
        check_status(status)
        # A proxy's login page comes with 200 too.
        if instance_uid not in stored and not (status == 200 and not body.strip()):
            raise UnansweredError(f"it answered {status}, but did not name the object as stored")


def _read(body: bytes) -> tuple[list[str], list[int]]:
    """The UIDs of what was stored, and a reason for each failure."""
    with suppress(ElementTree.ParseError, *MALFORMED):
        answer = _from_xml(ElementTree.fromstring(body)) if body.lstrip()[:1] == b"<" else json.loads(body)
        answer = answer[0] if isinstance(answer, list) else answer
        stored = [each for item in _values(answer, STORED) for each in _values(item, INSTANCE_UID)]
        failed = (*_values(answer, FAILED), *_values(answer, OTHER_FAILURES))
        return stored, [int((_values(item, FAILURE_REASON) or [0x0110])[0]) for item in failed]
    return [], []


def _values(dataset: Any, tag: str) -> list[Any]:
    return list(dataset.get(tag, {}).get("Value") or ())


def _from_xml(dataset: ElementTree.Element) -> dict[str, Any]:
    """The native model, which older servers send whatever is asked for, in the shape of the JSON one."""
    return {
        attribute.get("tag", "").upper(): {
            "Value": [_from_xml(each) if each.tag.endswith("Item") else each.text for each in attribute]
        }
        for attribute in dataset
    }
