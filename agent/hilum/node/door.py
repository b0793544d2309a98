"""The one way in for an object, be it stored, fetched or uploaded. It decodes no pixels."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from pathlib import Path

from hilum.imaging import dicomfile
from hilum.imaging.errors import UnreadableError
from hilum.imaging.header import Instance, describe
from hilum.node.spool import Spool

log = logging.getLogger(__name__)

OUT_OF_RESOURCES, DOES_NOT_MATCH, CANNOT_UNDERSTAND = 0xA700, 0xA900, 0xC000


@dataclass(frozen=True)
class Stored:
    association: int | None  # None for a file found after a restart
    sender: str
    path: Path
    instance: Instance


@dataclass(frozen=True)
class Closed:
    association: int
    released: bool


class TurnedAwayError(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Door:
    def __init__(self, spool: Spool, report: Callable[[Stored | Closed], None]) -> None:
        self._spool = spool
        self._report = report
        self._counter = count()

    def open(self) -> int:
        """The number of a new association, or of what stands for one."""
        return next(self._counter)

    def admit(self, association: int, sender: str, encoded: bytes) -> Instance:
        """Returns once the object is safely on disk."""
        try:
            with dicomfile.reading("The object"):
                dataset = dicomfile.parse(BytesIO(encoded), pixels=True)
                instance = describe(dataset, Path())
                if instance.frames:
                    dicomfile.check_pixel_data(dataset)
        except UnreadableError as error:
            log.warning("Refused a corrupt or truncated object from %r", sender)
            raise TurnedAwayError(CANNOT_UNDERSTAND, str(error).removeprefix("The object is ")) from None
        if not (instance.study_instance_uid and instance.series_instance_uid):
            log.warning("Refused an object from %r that has no study or series UID", sender)
            raise TurnedAwayError(DOES_NOT_MATCH, "StudyInstanceUID or SeriesInstanceUID is empty")
        try:
            path = self._spool.receive(encoded)
        except OSError as error:
            log.error("Refused an object from %r: %s", sender, error.strerror)
            raise TurnedAwayError(OUT_OF_RESOURCES, f"cannot write to disk: {error.strerror}") from None
        self._report(Stored(association, sender, path, instance))
        return instance

    def close(self, association: int, *, released: bool) -> None:
        self._report(Closed(association, released))
