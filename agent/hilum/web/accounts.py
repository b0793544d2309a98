"""Users, their logins and API tokens. The ledger holds only digests of their secrets."""

import hashlib
import re
import secrets
import time
from contextlib import suppress
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hilum.node.tables import CredentialRow, UserRow

NAME = re.compile(r"\w[\w .@'-]{0,47}")
MIN_PASSWORD = 12
LOGIN_SECONDS = 12 * 3600
_hasher = PasswordHasher()


class Role(StrEnum):
    SENDER = "sender"  # for a PACS's token, which stores and sees nothing
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"

    def may(self, needed: Role) -> bool:
        if needed is Role.SENDER:
            return self in (Role.SENDER, Role.ADMIN)
        return list(Role).index(self) >= list(Role).index(needed)


class AccountError(ValueError):
    pass


class Caller(NamedTuple):
    name: str
    role: Role
    csrf: str = ""  # only a login has one


def normal(name: str) -> str:
    return name.strip().lower()


def _valid(name: str) -> str:
    if not NAME.fullmatch(normal(name)):
        raise AccountError("A name has up to 48 letters, digits, spaces and the signs . @ ' - _")
    return normal(name)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def hashed(password: str) -> str:
    """Slow on purpose, so call it outside a transaction."""
    if len(password) < MIN_PASSWORD:
        raise AccountError(f"A password needs {MIN_PASSWORD} characters or more.")
    return _hasher.hash(password)


@cache
def _nobody() -> str:
    return _hasher.hash(secrets.token_hex())


def has_password(session: Session, name: str, password: str) -> bool:
    """It takes as long for an unknown name."""
    user = session.get(UserRow, normal(name))
    with suppress(VerificationError):
        return _hasher.verify(user.password if user else _nobody(), password)
    return False


def users(session: Session) -> list[Caller]:
    return [
        Caller(row.name, Role(row.role)) for row in session.scalars(select(UserRow).order_by(UserRow.name))
    ]


def set_user(session: Session, name: str, role: Role | None, password_hash: str | None) -> Caller:
    """A new password ends the user's logins."""
    if role is Role.SENDER:
        raise AccountError("Only a token can have the role sender.")
    user = session.get(UserRow, name := _valid(name))
    if user is None:
        if not (role and password_hash):
            raise AccountError(f"There is no user {name}. A new one needs a role and a password.")
        session.add(user := UserRow(name=name))
    user.role, user.password = role or user.role, password_hash or user.password
    if password_hash:
        _end_logins(session, name)
    return Caller(name, Role(user.role))


def remove_user(session: Session, name: str) -> None:
    if not (user := session.get(UserRow, normal(name))):
        raise AccountError(f"There is no user {name}.")
    session.delete(user)
    _end_logins(session, user.name)


def _end_logins(session: Session, name: str) -> None:
    session.execute(delete(CredentialRow).filter_by(name=name, token_role=None))


def log_in(session: Session, name: str) -> str:
    """The secret for the cookie."""
    now, secret = time.time(), secrets.token_urlsafe()
    session.execute(delete(CredentialRow).where(CredentialRow.expires_at < now))
    session.add(
        CredentialRow(
            digest=_digest(secret), name=normal(name), created_at=now, expires_at=now + LOGIN_SECONDS
        )
    )
    return secret


def log_out(session: Session, secret: str) -> None:
    session.execute(delete(CredentialRow).filter_by(digest=_digest(secret), token_role=None))


def by_login(session: Session, secret: str) -> Caller | None:
    row = session.get(CredentialRow, _digest(secret))
    if row and row.expires_at and row.expires_at > time.time() and (user := session.get(UserRow, row.name)):
        return Caller(user.name, Role(user.role), _digest(f"csrf {secret}"))
    return None


def tokens(session: Session) -> list[Caller]:
    rows = session.scalars(
        select(CredentialRow).where(CredentialRow.token_role.is_not(None)).order_by(CredentialRow.name)
    )
    return [Caller(row.name, Role(str(row.token_role))) for row in rows]


def add_token(session: Session, name: str, role: Role) -> str:
    if (name := _valid(name)) in (each.name for each in tokens(session)):
        raise AccountError(f"There is a token {name} already.")
    secret = f"hilum_{secrets.token_urlsafe()}"
    session.add(CredentialRow(digest=_digest(secret), name=name, token_role=role, created_at=time.time()))
    return secret


def remove_token(session: Session, name: str) -> None:
    if normal(name) not in (each.name for each in tokens(session)):
        raise AccountError(f"There is no token {name}.")
    session.execute(
        delete(CredentialRow).filter_by(name=normal(name)).where(CredentialRow.token_role.is_not(None))
    )


def by_token(session: Session, secret: str) -> Caller | None:
    row = session.get(CredentialRow, _digest(secret))
    return Caller(f"{row.name} (token)", Role(row.token_role)) if row and row.token_role else None
