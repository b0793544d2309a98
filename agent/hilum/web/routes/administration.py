"""The state of the node, its destinations, and the export."""

import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fastapi import APIRouter, HTTPException
from fastapi.responses import StreamingResponse
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hilum import about
from hilum.node import outbox, overview
from hilum.node.export import export
from hilum.node.ledger import LedgerError
from hilum.node.network import UnreachableError
from hilum.node.service import Node
from hilum.node.tables import DeliveryRow, DeliveryState, JobRow
from hilum.web.guard import Admin
from hilum.web.schemas import Destination, Echo, Echoed, Retried, Retry, Stage, Status

router = APIRouter(tags=["Administration"])

TIMED_RESULTS, TROUBLED_SERIES = 200, 100


@router.get("/status")
def status(visit: Admin) -> Status:
    """The queue, the workers, the destinations and the time of each stage."""
    node, settings = visit.node, visit.node.settings
    visit.saw("opened the administration", None)
    with node.ledger.read() as session:
        return Status(
            version=about.VERSION,
            address=f"{settings.ae_title}@{settings.listen_host}:{settings.port}",
            queue=overview.queue(session),
            workers=node.spool.warm_workers(),
            destinations=[
                _destination(session, each.name, each.kind) for each in outbox.transports(settings)
            ],
            stages=_stages(session),
            free_gb=round(node.spool.free_bytes() / 1e9, 1),
            troubled=overview.list_troubled(session, TROUBLED_SERIES),
        )


def _destination(session: Session, name: str, kind: str) -> Destination:
    ours, states = DeliveryRow.destination == name, (*overview.OWING, DeliveryState.HELD)
    owed = (
        select(DeliveryRow.state, func.count())
        .where(ours, DeliveryRow.state.in_(states))
        .group_by(DeliveryRow.state)
    )
    counts = dict(session.execute(owed).all())
    newest = select(DeliveryRow.delivered_at).where(ours).order_by(DeliveryRow.id.desc())
    error = select(DeliveryRow.error).where(
        ours, DeliveryRow.state.in_(overview.OWING), DeliveryRow.error.is_not(None)
    )
    return Destination(
        name=name,
        kind=kind,
        **{state.value: counts.get(state, 0) for state in states},
        delivered_at=session.scalar(newest.where(DeliveryRow.delivered_at.is_not(None)).limit(1)),
        error=session.scalar(error.limit(1)),
    )


def _stages(session: Session) -> list[Stage]:
    seconds = defaultdict(list)
    published = select(JobRow).where(JobRow.published_at.is_not(None)).order_by(JobRow.id.desc())
    for job in session.scalars(published.limit(TIMED_RESULTS)):
        seconds["queue"].append((job.started_at or job.queued_at) - job.queued_at)
        for name, value in (job.outcome or {}).get("seconds", {}).items():
            seconds[name].append(value)
    return [
        Stage(name=name, median=np.median(values), p95=np.percentile(values, 95), n=len(values))
        for name, values in seconds.items()
    ]


@router.post("/echo")
def echo(wanted: Echo, visit: Admin) -> Echoed:
    """Try a configured destination, without sending it a result or a flag."""
    for transport in outbox.transports(visit.node.settings):
        if transport.name == wanted.destination:
            try:
                return Echoed(ok=True, detail=transport.echo())
            except UnreachableError as error:
                return Echoed(ok=False, detail=str(error))
    raise HTTPException(404, "There is no such destination.")


@router.post("/retry")
def retry(wanted: Retry, visit: Admin) -> Retried:
    """As `hilum retry`."""
    try:
        with visit.node.ledger.write() as session:
            analyses, deliveries = overview.retry(session, wanted.series)
            visit.did(
                session, "retried", detail=", ".join(f"series {each}" for each in wanted.series) or "all"
            )
    except LedgerError as error:
        raise HTTPException(404, str(error)) from None
    visit.node.wake()
    return Retried(analyses=analyses, deliveries=deliveries)


@router.get("/cohort.zip", response_class=StreamingResponse)
def cohort(visit: Admin) -> StreamingResponse:
    """As `hilum export`: the reviewed studies, with their masks and labels."""
    with visit.node.ledger.write() as session:
        visit.did(session, "exported the reviewed studies")
    headers = {"Content-Disposition": 'attachment; filename="hilum-cohort.zip"'}
    return StreamingResponse(_zipped(visit.node), media_type="application/zip", headers=headers)


class _Chunks(list[bytes]):
    def write(self, data: bytes) -> int:
        self.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    close = flush


def _zipped(node: Node) -> Iterator[bytes]:
    """A file at a time, so that neither memory nor the disk ever holds the cohort."""
    chunks = _Chunks()
    with (
        tempfile.TemporaryDirectory(dir=node.spool.scratch) as folder,
        zipfile.ZipFile(chunks, "w") as archive,
    ):
        for path in export(node.ledger, node.spool, Path(folder)):
            archive.write(path, path.relative_to(folder))
            path.unlink()
            yield b"".join(chunks)
            chunks.clear()
    yield b"".join(chunks)
