"""Who saw or changed what. The trail lives in the ledger, since it can name patients."""

import os
import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum.node.ledger import Ledger
from hilum.node.tables import AuditRow

REPEAT_SECONDS = 600


def record(
    session: Session, who: str, address: str, action: str, study: int | None = None, detail: str = ""
) -> None:
    session.add(
        AuditRow(at=time.time(), who=who, address=address, action=action, entry_id=study, detail=detail)
    )


def record_command(session: Session, action: str, detail: str = "") -> None:
    record(session, f"uid {os.getuid()}", "command line", action, None, detail)


def latest(
    session: Session, who: str, study: int | None, before: int | None, limit: int
) -> Sequence[AuditRow]:
    query = select(AuditRow).order_by(AuditRow.id.desc()).limit(limit)
    query = query.filter_by(who=who) if who else query
    query = query.filter_by(entry_id=study) if study else query
    return session.scalars(query.where(AuditRow.id < before) if before else query).all()


class Sightings:
    """The page asks again and again, so one caller's look at one thing counts once in ten minutes."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seen: set[tuple[object, ...]] = set()
        self._since = time.monotonic()

    def note(
        self, who: str, address: str, action: str, studies: Sequence[int | None], detail: str = ""
    ) -> None:
        if time.monotonic() > self._since + REPEAT_SECONDS:
            self._seen, self._since = set(), time.monotonic()
        new = [key for study in studies if (key := (who, address, action, study, detail)) not in self._seen]
        if new:
            with self._ledger.write() as session:
                for key in new:
                    record(session, *key)
            self._seen.update(new)
