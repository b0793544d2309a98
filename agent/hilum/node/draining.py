"""Finishing what can be finished before the node stops. The ledger keeps the rest."""

import time
from collections.abc import Callable

from sqlalchemy import select

from hilum.node import durable
from hilum.node.intake import Intake
from hilum.node.ledger import Ledger
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, DeliveryState, StudyRow

SECONDS = 10


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


def is_drained(ledger: Ledger, spool: Spool, intake: Intake) -> bool:
    """Every image is entered, and every finished result published and offered to its destinations."""
    if intake.events or not all(map(durable.is_held, durable.visible(spool.claims))):
        return False
    due = select(StudyRow.id).where(StudyRow.due_at <= time.time())
    untried = select(DeliveryRow.id).filter_by(state=DeliveryState.PENDING, attempts=0)
    with ledger.read() as session:
        return not any(session.scalar(query.limit(1)) for query in (due, untried))
