"""Bringing a study's series from a PACS into the node. What came is judged by the ledger, not by its word."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hilum.node import durable
from hilum.node.door import Door
from hilum.node.ledger import Ledger
from hilum.node.network import UnreachableError
from hilum.node.retrieval import DESTINATION_UNKNOWN, MODELS, Archive, FoundSeries, RefusedError, Sent
from hilum.node.settings import Destination, Settings
from hilum.node.spool import Spool
from hilum.node.tables import InstanceRow, SeriesRow, StudyRow

LOOK_SECONDS = 0.05


class Imported(NamedTuple):
    gained: int  # images that the ledger did not have
    error: UnreachableError | None  # why a series is not whole


def find_study(session: Session, study_uid: str) -> StudyRow | None:
    return session.scalar(select(StudyRow).filter_by(study_instance_uid=study_uid))


def images_held(session: Session, study_uid: str) -> dict[str, int]:
    """By series UID."""
    query = select(SeriesRow.series_instance_uid, func.count()).join(InstanceRow).join(StudyRow)
    query = query.where(StudyRow.study_instance_uid == study_uid).group_by(SeriesRow.id)
    return dict(session.execute(query).all())


def lacking(series: Sequence[FoundSeries], held: dict[str, int]) -> list[FoundSeries]:
    """Those that are not known to be whole."""
    return [each for each in series if not each.images or held.get(each.uid, 0) < each.images]


def what_it_needs(method: str, ae_title: str) -> str:
    if method == "get":
        return f"the PACS must allow {ae_title} to use C-GET"
    return (
        f"the PACS must know {ae_title} as a C-MOVE destination, with this node's address and port, "
        "and be among `senders`"
    )


class Importer:
    """For one thread."""

    def __init__(self, settings: Settings, ledger: Ledger, spool: Spool, door: Door) -> None:
        self._settings, self._ledger, self._spool, self._door = settings, ledger, spool, door
        self._archive: Archive | None = None
        self._methods: list[str] = []
        self._terms: tuple[Destination, str] | None = None
        self.stopping = threading.Event()

    def stop(self) -> None:
        self.stopping.set()
        if self._archive:
            self._archive.close()

    def use(self, source: Destination, method: str) -> Archive:
        if not self._archive or self._terms != (source, method):
            self._archive, self._terms = Archive(self._settings.ae_title, source), (source, method)
            self._methods = list(MODELS) if method == "auto" else [method]
        if self.stopping.is_set():
            self._archive.close()
        return self._archive

    def bring(
        self, study_uid: str, series: Sequence[FoundSeries], tick: Callable[[], None] = lambda: None
    ) -> Imported:
        """Ask for all at once, so that the node chooses among all, and then for each that is still short."""
        before, short = self._count(study_uid, series), list(series)
        error: UnreachableError | None = None
        for batch in [short, *([each] for each in short)] if len(short) > 1 else [short]:
            if batch[0] not in short:
                continue
            try:
                self._transfer(study_uid, batch, tick)
                short = [each for each in short if each not in batch]
            except RefusedError as refusal:
                error, short = refusal, lacking(short, self._held(study_uid))
            except UnreachableError as loss:
                error = loss
                break
        self._wait_for_intake()
        return Imported(self._count(study_uid, series) - before, error if short else None)

    def _transfer(self, study_uid: str, series: Sequence[FoundSeries], tick: Callable[[], None]) -> None:
        """A PACS may negotiate a method and then refuse it, so the next is tried if one brings nothing."""
        assert self._archive
        errors = []
        for method in self._methods:
            before, sent = self._count(study_uid, series), None
            try:
                sent = self._archive.retrieve(method, study_uid, [s.uid for s in series], self._door, tick)
                self._confirm(method, study_uid, series, sent, tick)
            except UnreachableError as error:
                self._wait_for_intake()
                if self._count(study_uid, series) > before or (sent and sent.images and not sent.all):
                    raise
                errors.append(error)
            else:
                self._methods.sort(key=lambda each: each != method)
                return
        kind = RefusedError if isinstance(errors[-1], RefusedError) else UnreachableError
        raise kind("; ".join(dict.fromkeys(map(str, errors))))

    def _confirm(
        self, method: str, study_uid: str, series: Sequence[FoundSeries], sent: Sent, tick: Callable[[], None]
    ) -> None:
        name, advice = f"C-{method.upper()}", what_it_needs(method, self._settings.ae_title)
        if sent.status == DESTINATION_UNKNOWN or not (sent.all or sent.images):
            raise RefusedError(f"its {name} failed (status {sent.status:04X}): {advice}")
        if not sent.all:
            raise RefusedError(f"its {name} sent only {sent.images} images (status {sent.status:04X})")
        count, quiet_at = -1, 0.0
        while True:  # some answer a C-MOVE at once, and send afterwards
            self._wait_for_intake()
            held = self._held(study_uid)
            counts = [held.get(each.uid, 0) for each in series]
            short = [each for each in lacking(series, held) if each.images or each.uid not in held]
            if not short:
                return
            if sum(counts) > count:
                count, quiet_at = sum(counts), time.monotonic() + self._settings.quiet_seconds
                tick()
            if method == "get" or 0 < sent.images <= count or time.monotonic() > quiet_at:
                break
            self._pause()
        if not count:
            raise RefusedError(f"its {name} reported success, but no image reached this node: {advice}")
        raise RefusedError(f"its {name} brought {count} of {sum(each.images or 0 for each in series)} images")

    def _wait_for_intake(self) -> None:
        waiting = durable.visible(self._spool.incoming)
        while waiting := [path for path in waiting if path.exists()]:
            self._pause()

    def _pause(self) -> None:
        if self.stopping.wait(LOOK_SECONDS):
            raise UnreachableError("the node is stopping")

    def _held(self, study_uid: str) -> dict[str, int]:
        with self._ledger.read() as session:
            return images_held(session, study_uid)

    def _count(self, study_uid: str, series: Sequence[FoundSeries]) -> int:
        held = self._held(study_uid)
        return sum(held.get(each.uid, 0) for each in series)
