"""The SQLite ledger: the truth about every series, job and delivery."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

FILE_NAME = "ledger.sqlite"
MIGRATIONS = Path(__file__).with_name("migrations")


class LedgerError(Exception):
    pass


class Ledger:
    def __init__(self, data: Path) -> None:
        self.path = data / FILE_NAME
        self.node_lock = data / "node.lock"
        self.engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": 30, "isolation_level": None},
            hide_parameters=True,  # errors are logged, and parameters name patients
        )
        event.listen(self.engine, "connect", _configure)
        self._writing = threading.Lock()  # SQLite's own wait is a sleep and a retry

    @classmethod
    def existing(cls, data: Path) -> Ledger:
        if not (data / FILE_NAME).exists():
            raise LedgerError(f"No node has run with the data folder {data}. Name the right one with --data.")
        ledger = cls(data)
        with ledger.read() as session:
            revision = (
                session.connection().exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
            )
        if revision != str(len(list(MIGRATIONS.glob("versions/v*.py")))):  # Alembic is slow to import
            ledger.migrate()
        return ledger

    def migrate(self, revision: str = "head") -> None:
        from alembic import command, config, util

        self.path.touch(mode=0o600)
        options = config.Config()
        options.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            with self.write() as session:
                options.attributes["connection"] = session.connection()
                command.upgrade(options, revision)
        except util.CommandError as error:
            raise LedgerError(f"{self.path} was written by a newer Hilum: {error}") from None
        except OperationalError as error:
            raise LedgerError(f"{self.path} cannot be written: {error.orig}. Is its disk full?") from None

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            session.connection().exec_driver_sql("BEGIN")
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._writing, Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
