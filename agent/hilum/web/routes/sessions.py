"""Logging in and out."""

import threading
import time
from collections import deque

from fastapi import APIRouter, HTTPException, Request, Response

from hilum.node import audit
from hilum.node.service import Node
from hilum.web import accounts
from hilum.web.guard import Viewer, address_of, cookie_name
from hilum.web.schemas import Login, NewPassword, Session

router = APIRouter(tags=["Session"])

WINDOW_SECONDS = 300
MAX_FAILURES_OF_NAME, MAX_FAILURES_OF_ADDRESS = 10, 100


class Passwords:
    """Checks one at a time, since each takes 64 MiB, and stops checking after too many wrong ones."""

    def __init__(self, node: Node) -> None:
        self._ledger = node.ledger
        self._failures: deque[tuple[float, str, str]] = deque()
        self._turn = threading.Lock()
        self._places = threading.BoundedSemaphore(16)  # or waiting logins would take every thread

    def check(self, name: str, password: str, address: str) -> None:
        if not self._places.acquire(blocking=False):
            raise HTTPException(429, "Too many logins at once. Try again.")
        try:
            with self._turn:
                self._check(accounts.normal(name), password, address)
        finally:
            self._places.release()

    def _check(self, name: str, password: str, address: str) -> None:
        while self._failures and self._failures[0][0] < time.monotonic() - WINDOW_SECONDS:
            self._failures.popleft()
        names = [failed for _, failed, place in self._failures if place == address]
        if names.count(name) >= MAX_FAILURES_OF_NAME or len(names) >= MAX_FAILURES_OF_ADDRESS:
            raise HTTPException(429, f"Too many wrong passwords. Wait {WINDOW_SECONDS // 60} minutes.")
        with self._ledger.read() as session:
            if accounts.has_password(session, name, password):
                return
            known = name in (each.name for each in accounts.users(session))
        self._failures.append((time.monotonic(), name, address))
        with self._ledger.write() as session:  # an unknown name may be a password in the wrong box
            audit.record(session, name if known else "(unknown)", address, "gave a wrong password")
        raise HTTPException(401, "The name or the password is wrong.")


@router.get("/session")
def who_is_calling(visit: Viewer) -> Session:
    """The caller's name and role."""
    return Session(**visit.caller._asdict())


@router.post("/session")
def log_in(login: Login, request: Request, response: Response) -> Session:
    """Sets a cookie that lasts 12 hours."""
    request.app.state.passwords.check(login.name, login.password, address_of(request))
    return _start(login.name, request, response)


def _start(name: str, request: Request, response: Response) -> Session:
    node: Node = request.app.state.node
    with node.ledger.write() as session:
        secret = accounts.log_in(session, name)
        if not (caller := accounts.by_login(session, secret)):
            raise HTTPException(401, "The user has been removed.")
        audit.record(session, caller.name, address_of(request), "logged in")
    secure = request.url.scheme == "https"
    response.set_cookie(cookie_name(node), secret, httponly=True, samesite="strict", secure=secure)
    return Session(**caller._asdict())


@router.delete("/session", status_code=204)
def log_out(visit: Viewer, response: Response) -> None:
    """Ends this login."""
    with visit.node.ledger.write() as session:
        accounts.log_out(session, visit.request.cookies.get(cookie_name(visit.node), ""))
        visit.did(session, "logged out")
    response.delete_cookie(cookie_name(visit.node))


@router.put("/session/password")
def change_password(change: NewPassword, visit: Viewer, response: Response) -> Session:
    """Ends the user's other logins, and gives a new CSRF token."""
    try:
        visit.request.app.state.passwords.check(visit.caller.name, change.old, address_of(visit.request))
    except HTTPException as error:
        raise (
            HTTPException(403, "The old password is wrong.") if error.status_code == 401 else error
        ) from None
    password = accounts.hashed(change.new)
    with visit.node.ledger.write() as session:
        accounts.set_user(session, visit.caller.name, None, password)
        visit.did(session, "changed their password")
    return _start(visit.caller.name, visit.request, response)
