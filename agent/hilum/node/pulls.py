"""Studies that `hilum fetch` asks for. The request goes through the ledger, and the node retrieves."""

import logging
import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum.node import durable, jobs
from hilum.node.importer import Imported, Importer, find_study, images_held, lacking
from hilum.node.ledger import Ledger
from hilum.node.network import UnreachableError
from hilum.node.retrieval import FoundSeries
from hilum.node.settings import Destination
from hilum.node.tables import PullRow, SeriesState, StudyRow

log = logging.getLogger(__name__)

LOOK_SECONDS, WATCH_SECONDS = 0.25, 0.05


class NodeStoppedError(Exception):
    pass


def is_at_hand(ledger: Ledger, study_uid: str, series: Sequence[FoundSeries]) -> bool:
    """Whether the node has all of it, and not merely as a prior, whose results go nowhere."""
    with ledger.read() as session:
        study = find_study(session, study_uid)
        return bool(
            study and not study.fetched_until and not lacking(series, images_held(session, study_uid))
        )


def pull(
    ledger: Ledger, source: Destination, method: str, study_uid: str, series: Sequence[FoundSeries]
) -> tuple[int, str | None]:
    """Ask the node, and wait. Returns how many of the images it now has, and why not all."""
    wanted = {each.uid: each.images for each in series}
    request = PullRow(source=str(source), method=method, study_instance_uid=study_uid, series=wanted)
    with ledger.write() as session:
        session.add(request)
    while durable.is_held(ledger.node_lock):
        time.sleep(WATCH_SECONDS)
        with ledger.read() as session:
            row = session.get_one(PullRow, request.id)
            if row.images is not None:
                return row.images, row.error
    raise NodeStoppedError


class Puller:
    def __init__(self, ledger: Ledger, importer: Importer) -> None:
        self._ledger, self._importer = ledger, importer

    def step(self) -> float:
        with self._ledger.read() as session:
            request = session.scalar(select(PullRow).filter_by(images=None).order_by(PullRow.id).limit(1))
        if request is None or self._importer.stopping.is_set():
            return LOOK_SECONDS
        study_uid, series = (
            request.study_instance_uid,
            [FoundSeries(*each) for each in request.series.items()],
        )
        with self._ledger.write() as session:
            wanted = _mark(session, study_uid, series)
        error = self._bring(request, wanted).error if wanted else None
        if self._importer.stopping.is_set():
            return 0  # it is taken up after a restart
        with self._ledger.write() as session:
            row, held = session.get_one(PullRow, request.id), images_held(session, study_uid)
            row.images = sum(held.get(each.uid, 0) for each in series)
            row.error = str(error) if error else None
            study = find_study(session, study_uid)
            if study and study.pulled and not study.series:  # or it would raise no flag when it is routed
                session.delete(study)
        log.info("Pull %d: %d images%s", row.id, row.images, f", because {error}" if error else "")
        return 0

    def _bring(self, request: PullRow, series: Sequence[FoundSeries]) -> Imported:
        try:
            self._importer.use(Destination.parse(request.source), request.method)
            return self._importer.bring(request.study_instance_uid, series)
        except UnreachableError as error:
            return Imported(0, error)
        except Exception:
            log.exception("Pull %d failed; the others go on", request.id)
            return Imported(0, UnreachableError("the node failed to retrieve it: see its log"))


def _mark(session: Session, study_uid: str, series: Sequence[FoundSeries]) -> list[FoundSeries]:
    """Returns the series to retrieve. A study that was routed here stays one that may raise a flag."""
    wanted = lacking(series, images_held(session, study_uid))
    if not (study := find_study(session, study_uid)):
        session.add(StudyRow(study_instance_uid=study_uid, pulled=True))
    elif study.fetched_until:
        study.fetched_until, study.pulled = None, True
        for row in study.series:
            if row.state == SeriesState.ANALYSED and not wanted:  # new images would see to that
                jobs.start_afresh(row)  # its result has gone nowhere so far
    return wanted
