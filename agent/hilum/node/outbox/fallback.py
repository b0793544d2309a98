"""What a destination gets in place of an object whose kind it does not store."""

import logging
from io import BytesIO
from pathlib import Path

from hilum.imaging import dicomfile
from hilum.imaging.errors import UnreadableError
from hilum.node import durable, jobs
from hilum.node.ledger import Ledger
from hilum.node.outbox.transport import RefusedError
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, DeliveryState

log = logging.getLogger(__name__)

KEY, SEG, OVERLAY = "key.dcm", "seg.dcm", "overlay."


def stand_in(ledger: Ledger, spool: Spool, delivery_id: int, cause: str) -> None:
    """Overlays stand in for the SEG, and the key image for a report. Raises `RefusedError` if nothing can."""
    with ledger.read() as session:
        row = session.get_one(DeliveryRow, delivery_id)
        file, job, series_id = row.file, row.job.name, row.job.series_id
        digests = jobs.digests(session, series_id)
    if file == KEY or file.startswith(OVERLAY):
        raise RefusedError(cause)
    try:
        with dicomfile.reading("The stored result"):  # no fault of one result may stop the courier
            files = _write_overlays(spool, job, series_id, digests) if file == SEG else []
    except (UnreadableError, OSError) as error:
        raise RefusedError(f"{cause}, and no overlays can be drawn: {error}") from None
    with ledger.write() as session:
        row = session.get_one(DeliveryRow, delivery_id)
        owed = {each.file for each in row.job.deliveries if each.destination == row.destination}
        for name in (each for each in files if each not in owed):
            row.job.deliveries.append(
                DeliveryRow(destination=row.destination, file=name, state=DeliveryState.PENDING, due_at=0)
            )
        other = f"{len(files)} slices with overlays stand" if files else "the key image stands"
        row.state, row.error = DeliveryState.REPLACED, f"{cause}, so {other} in for it"
        log.warning("Series %d: %s does not take %s, so %s in", series_id, row.destination, file, other)


def original(file: str) -> str:
    """What another destination is owed, which may well store a SEG."""
    return SEG if file.startswith(OVERLAY) else file


def _write_overlays(spool: Spool, job: str, series_id: int, digests: list[str]) -> list[str]:
    from hilum.node.stored import StoredResult  # few sites need these
    from hilum.reporting.overlay_series import overlay_series

    folder = spool.results / job
    key = dicomfile.load(folder / KEY, pixels=False)
    result, files = StoredResult(spool, job, series_id, digests), []
    for image in overlay_series(key, result, sorted(result.seg.place(result.stack))):
        files.append(f"{OVERLAY}{image.InstanceNumber:02}.dcm")
        image.save_as(encoded := BytesIO(), enforce_file_format=True)
        _keep(folder / files[-1], encoded.getvalue())
    durable.sync(folder)
    return files


def _keep(path: Path, content: bytes) -> None:
    if not path.exists():  # one that went out before goes out the same
        durable.write_whole(path, content)
