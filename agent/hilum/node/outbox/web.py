"""Delivering over HTTP, as to a FHIR server or a webhook. There is no proxy, and no redirect is followed."""

import json
from collections.abc import Callable
from contextlib import nullcontext, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlsplit

from hilum import about
from hilum.analysis.findings import one_line
from hilum.node.flags import webhook
from hilum.node.flags.flag import Kind
from hilum.node.network import UnreachableError
from hilum.node.outbox.connection import ENDLESS, MAX_ANSWER_BYTES, connected
from hilum.node.outbox.transport import RefusedError, UnansweredError

FHIR_JSON = "application/fhir+json"
NOT_THE_FLAGS_FAULT = (401, 403, 408, 425, 429)
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Endpoint:
    kind: Kind

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self.name = f"{self.kind.lower()}+{self._url.scheme}://{self._url.netloc}"  # a path may be a secret

    def _request(self, path: str, headers: dict[str, str], body: bytes | None = None) -> tuple[int, bytes]:
        url, tls = self._url, self._url.scheme == "https"
        host, port = url.hostname or "", url.port or (443 if tls else 80)
        target = quote((path or "/") + (url.query and f"?{url.query}"), safe="%/?:@!$&'()*+,;=")
        headers = headers | {"Host": url.netloc, "User-Agent": f"{about.NAME}/{about.VERSION}"}
        with connected(host, port, tls=tls, size=len(body or b"")) as connection:
            client = HTTPConnection(host, port)
            client.sock = connection
            try:
                client.request("GET" if body is None else "POST", target, body, headers)
                with client.getresponse() as response:
                    content = response.read(MAX_ANSWER_BYTES + 1)
            except HTTPException, ValueError:
                raise UnansweredError("it gave no whole HTTP answer") from None
        if len(content) > MAX_ANSWER_BYTES:
            raise UnansweredError(ENDLESS)
        return response.status, content


class WebhookTransport(Endpoint):
    kind = Kind.WEBHOOK

    def __init__(self, url: str, key: bytes) -> None:
        super().__init__(url)
        self._key = key

    def open(self) -> nullcontext[Callable[[bytes], None]]:
        return nullcontext(self._send)

    def echo(self) -> str:
        try:
            self._send(webhook.ping())
        except RefusedError as error:
            raise UnreachableError(f"{error} to a signed ping") from None
        return "it takes a signed ping"

    def _send(self, body: bytes) -> None:
        check_status(self._request(self._url.path, webhook.signed_headers(body, self._key), body)[0])


class FhirTransport(Endpoint):
    kind = Kind.FHIR

    def __init__(self, url: str, token: str | None) -> None:
        super().__init__(url)
        self._base = self._url.path.rstrip("/")
        self._headers = {"Accept": FHIR_JSON} | ({"Authorization": f"Bearer {token}"} if token else {})

    def open(self) -> nullcontext[Callable[[bytes], None]]:
        return nullcontext(self._send)

    def echo(self) -> str:
        status, content = self._request(f"{self._base}/metadata", self._headers)
        if status != 200:
            raise UnreachableError(f"it answered {status} when asked for its capabilities")
        with suppress(*MALFORMED):
            if (version := json.loads(content)["fhirVersion"]).startswith("4."):
                return f"it speaks FHIR {one_line(version, 20)}"
        raise UnreachableError("it does not speak FHIR R4")

    def _send(self, body: bytes) -> None:
        headers = self._headers | {"Content-Type": FHIR_JSON, "Prefer": "return=minimal"}
        status, content = self._request(self._base, headers, body)
        answer: Any = None
        with suppress(*MALFORMED):
            answer = json.loads(content)
        check_status(status, _diagnostics(answer))
        with suppress(*MALFORMED):
            taken = [entry["response"]["status"].startswith("2") for entry in answer["entry"]]
            if answer["type"] == "transaction-response" and len(taken) == len(json.loads(body)["entry"]):
                if not all(taken):
                    raise RefusedError("it took only part of the transaction")
                return
        raise UnansweredError("its answer is not a FHIR transaction's")


def check_status(status: int, detail: str = "") -> None:
    if status >= 500 or status < 200 or status in NOT_THE_FLAGS_FAULT:
        raise UnansweredError(f"it answered {status}")  # its words might quote the token
    if status >= 400:
        raise RefusedError(f"it answered {status} {detail}".strip())
    if status >= 300:
        raise RefusedError(f"it answered {status}, and a redirect is never followed")


def _diagnostics(outcome: Any) -> str:
    with suppress(*MALFORMED):
        return one_line(outcome["issue"][0]["diagnostics"], 200)
    return ""
