"""Users, tokens and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from hilum.node import audit
from hilum.web import accounts
from hilum.web.accounts import Role
from hilum.web.guard import Admin
from hilum.web.schemas import MAX_ID, Account, AuditEvent, NewAccount, Token

router = APIRouter(tags=["Accounts"])


@router.get("/users")
def list_users(visit: Admin) -> list[Account]:
    """Everyone who can log in."""
    with visit.node.ledger.read() as session:
        return [Account(name=each.name, role=each.role) for each in accounts.users(session)]


@router.put("/users/{name}")
def set_user(name: str, account: NewAccount, visit: Admin) -> Account:
    """Add a user, or change a role or a password."""
    if accounts.normal(name) == visit.caller.name and account.role not in (None, Role.ADMIN):
        raise HTTPException(409, "Another administrator must change your role.")
    password = None if account.password is None else accounts.hashed(account.password)
    with visit.node.ledger.write() as session:
        user = accounts.set_user(session, name, account.role, password)
        visit.did(session, "set a user", detail=f"{user.name}, {user.role}{', password' if password else ''}")
    return Account(name=user.name, role=user.role)


@router.delete("/users/{name}", status_code=204)
def remove_user(name: str, visit: Admin) -> None:
    """Their logins end at once. Their reviews stay."""
    if accounts.normal(name) == visit.caller.name:
        raise HTTPException(409, "Another administrator must remove you.")
    with visit.node.ledger.write() as session:
        accounts.remove_user(session, name)
        visit.did(session, "removed a user", detail=name)


@router.get("/tokens")
def list_tokens(visit: Admin) -> list[Account]:
    """Without their secrets."""
    with visit.node.ledger.read() as session:
        return [Account(name=each.name, role=each.role) for each in accounts.tokens(session)]


@router.post("/tokens")
def add_token(account: Account, visit: Admin) -> Token:
    """A program sends it as `Authorization: Bearer …`."""
    with visit.node.ledger.write() as session:
        secret = accounts.add_token(session, account.name, account.role)
        visit.did(session, "added a token", detail=f"{account.name}, {account.role}")
    return Token(name=accounts.normal(account.name), role=account.role, token=secret)


@router.delete("/tokens/{name}", status_code=204)
def remove_token(name: str, visit: Admin) -> None:
    """It stops working at once."""
    with visit.node.ledger.write() as session:
        accounts.remove_token(session, name)
        visit.did(session, "removed a token", detail=name)


@router.get("/audit")
def audit_trail(
    visit: Admin,
    who: str = "",
    study: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None,
    before: Annotated[
        int | None, Query(ge=1, le=MAX_ID, description="An event's id, for the next page.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[AuditEvent]:
    """Who saw or changed what, the newest first."""
    visit.saw("read the audit trail", None)
    with visit.node.ledger.read() as session:
        names = ("id", "at", "who", "address", "action", "detail")
        rows = audit.latest(session, accounts.normal(who), study, before, limit)
        return [
            AuditEvent(study=row.entry_id, **{name: getattr(row, name) for name in names}) for row in rows
        ]
