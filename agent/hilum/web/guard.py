"""What every request passes before any of its body is read: who is calling, from where, and how much."""

import secrets
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hilum.imaging.limits import MAX_FILE_BYTES
from hilum.node import audit
from hilum.node.service import Node
from hilum.web import accounts
from hilum.web.accounts import Caller, Role

MAX_BODY_BYTES, MAX_REVIEW_BYTES, MAX_LOGIN_BYTES = 4 << 20, 32 << 20, 16 << 10
DICOMWEB = "/api/dicomweb"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def cookie_name(node: Node) -> str:
    """Browsers share cookies between the ports of one host."""
    return f"hilum-{node.settings.port}"


class Guard:
    def __init__(self, app: ASGIApp, node: Node) -> None:
        self._app, self._node = app, node

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        is_api = scope["path"].startswith("/api")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    HEADERS | {"Cache-Control": "no-store" if is_api else "no-cache"}
                )
            await send(message)

        refusal = await run_in_threadpool(self._refusal, request) if is_api else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> JSONResponse | None:
        headers, path = request.headers, request.scope["path"]
        changes = request.method not in ("GET", "HEAD")
        if changes and headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
            return JSONResponse({"detail": "Another site may not send this."}, 403)
        limit = MAX_LOGIN_BYTES
        if (request.method, path) != ("POST", "/api/session"):
            with self._node.ledger.read() as session:
                if not (caller := self._identify(session, request)):
                    answer = {
                        "detail": "Log in, or send a Bearer token.",
                        "no_users": not accounts.users(session),
                    }
                    return JSONResponse(answer, 401, {"WWW-Authenticate": _challenge(path)})
            if changes and caller.csrf and not _equal(headers.get("x-csrf-token", ""), caller.csrf):
                return JSONResponse({"detail": "Send the session's X-CSRF-Token."}, 403)
            request.state.caller = caller
            limit = MAX_REVIEW_BYTES if path.endswith("/reviews") else MAX_BODY_BYTES
            limit = MAX_FILE_BYTES if path == "/api/uploads" else limit
        if path.startswith(f"{DICOMWEB}/"):  # a PACS streams, so the route counts too
            limit = MAX_FILE_BYTES
        elif "transfer-encoding" in headers:
            return JSONResponse({"detail": "Send a Content-Length."}, 411)
        if int(headers.get("content-length", 0)) > limit:
            size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
            return JSONResponse({"detail": f"The limit is {size}."}, 413)
        return None

    def _identify(self, session: Session, request: Request) -> Caller | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic" and request.scope["path"].startswith(f"{DICOMWEB}/"):
            return accounts.by_token(session, _password(secret))
        if scheme.lower() != "bearer":
            return accounts.by_login(session, request.cookies.get(cookie_name(self._node), ""))
        token = self._node.settings.api_token
        its_route = request.scope["path"] in ("/api/clinical", "/api/openapi.json")
        if token and its_route and _equal(secret, token.get_secret_value()):
            return Caller("api_token", Role.REVIEWER)
        return accounts.by_token(session, secret)


def _challenge(path: str) -> str:
    """Many a PACS knows only Basic, and sends it only when asked. Elsewhere a browser would prompt for it."""
    return 'Basic realm="Hilum", Bearer' if path.startswith(f"{DICOMWEB}/") else "Bearer"


def _password(basic: str) -> str:
    with suppress(ValueError):
        return b64decode(basic).decode().partition(":")[2]
    return ""


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


@dataclass(frozen=True)
class Visit:
    """A request that may go ahead."""

    node: Node
    caller: Caller
    request: Request

    def did(self, session: Session, action: str, study: int | None = None, detail: str = "") -> None:
        """In the transaction of the change itself."""
        audit.record(session, self.caller.name, address_of(self.request), action, study, detail)

    def saw(self, action: str, *studies: int | None, detail: str = "") -> None:
        self.request.app.state.sightings.note(
            self.caller.name, address_of(self.request), action, studies, detail
        )


def _needs(role: Role) -> Callable[[Request], Visit]:
    def visit(request: Request) -> Visit:
        found = Visit(request.app.state.node, request.state.caller, request)
        if not found.caller.role.may(role):
            found.saw("was refused", None, detail=f"{request.method} {request.scope['route'].path}")
            raise HTTPException(403, f"This needs the role {role}.")
        return found

    return visit


Sender = Annotated[Visit, Depends(_needs(Role.SENDER))]
Viewer = Annotated[Visit, Depends(_needs(Role.VIEWER))]
Reviewer = Annotated[Visit, Depends(_needs(Role.REVIEWER))]
Admin = Annotated[Visit, Depends(_needs(Role.ADMIN))]
