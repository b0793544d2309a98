"""`hilum user` and `hilum token`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hilum.cli.common import Config, Data, explained, fail, settings_from

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from hilum.web.accounts import Caller

users = typer.Typer(help="Who can log in to the page.", no_args_is_help=True)
tokens = typer.Typer(help="Tokens for programs that call the REST API.", no_args_is_help=True)

RoleName = Annotated[Literal["viewer", "reviewer", "admin"], typer.Option("--role", case_sensitive=False)]
TokenRole = Annotated[
    Literal["sender", "viewer", "reviewer", "admin"], typer.Option("--role", case_sensitive=False)
]
FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


@contextmanager
def _ledger(
    config: Path | None, data: Path | None, action: str = "", detail: str = "", *, create: bool = False
) -> Iterator[Session]:
    from hilum.node import audit
    from hilum.node.ledger import Ledger, LedgerError
    from hilum.web import accounts

    folder = settings_from(config, data=data).data
    with explained(LedgerError, accounts.AccountError):
        if create and not Ledger(folder).path.exists():
            print(f"Starting a new data folder, {folder}.", file=sys.stderr)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            Ledger(folder).migrate()
        with Ledger.existing(folder).write() as session:
            yield session
            if action:
                audit.record_command(session, action, detail)


def _password(from_stdin: bool) -> str:
    from hilum.web import accounts

    if from_stdin:
        password = sys.stdin.readline().rstrip("\r\n")
    else:
        password = typer.prompt(
            f"Password ({accounts.MIN_PASSWORD} characters or more)",
            hide_input=True,
            confirmation_prompt=True,
        )
    with explained(accounts.AccountError):
        return accounts.hashed(password)


def _show(callers: list[Caller]) -> None:
    print("\n".join(f"{each.role:<10}{each.name}" for each in callers) or "There is none.")


@users.command("add")
def add_user(
    name: str, role: RoleName, from_stdin: FromStdin = False, config: Config = None, data: Data = None
) -> None:
    """Add a user. A viewer looks, a reviewer also corrects, and an admin also runs the node."""
    from hilum.web import accounts

    password = _password(from_stdin)
    with _ledger(config, data, "set a user", f"{name}, {role}, password", create=True) as session:
        if accounts.normal(name) in (each.name for each in accounts.users(session)):
            fail(f"There is a user {name} already. See hilum user password and hilum user role.")
        user = accounts.set_user(session, name, accounts.Role(role), password)
    print(f"{user.name} can now log in, as {role}.")


@users.command("password")
def set_password(name: str, from_stdin: FromStdin = False, config: Config = None, data: Data = None) -> None:
    """Give a user a new password, and end their logins."""
    from hilum.web import accounts

    password = _password(from_stdin)
    with _ledger(config, data, "set a user", f"{name}, password") as session:
        accounts.set_user(session, name, None, password)


@users.command("role")
def set_role(name: str, role: RoleName, config: Config = None, data: Data = None) -> None:
    """Give a user another role."""
    from hilum.web import accounts

    with _ledger(config, data, "set a user", f"{name}, {role}") as session:
        accounts.set_user(session, name, accounts.Role(role), None)


@users.command("remove")
def remove_user(name: str, config: Config = None, data: Data = None) -> None:
    """Remove a user. Their reviews stay."""
    from hilum.web import accounts

    with _ledger(config, data, "removed a user", name) as session:
        accounts.remove_user(session, name)


@users.command("list")
def list_users(config: Config = None, data: Data = None) -> None:
    """Show the users and their roles."""
    from hilum.web import accounts

    with _ledger(config, data) as session:
        _show(accounts.users(session))


@tokens.command("add")
def add_token(name: str, role: TokenRole, config: Config = None, data: Data = None) -> None:
    """Print a new token. It is shown only now."""
    from hilum.web import accounts

    with _ledger(config, data, "added a token", f"{name}, {role}", create=True) as session:
        secret = accounts.add_token(session, name, accounts.Role(role))
    print(secret)


@tokens.command("remove")
def remove_token(name: str, config: Config = None, data: Data = None) -> None:
    """Revoke a token."""
    from hilum.web import accounts

    with _ledger(config, data, "removed a token", name) as session:
        accounts.remove_token(session, name)


@tokens.command("list")
def list_tokens(config: Config = None, data: Data = None) -> None:
    """Show the tokens' names and roles."""
    from hilum.web import accounts

    with _ledger(config, data) as session:
        _show(accounts.tokens(session))
