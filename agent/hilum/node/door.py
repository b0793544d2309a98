"""The one way in for an object, be it stored, fetched or uploaded. It decodes no pixels."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from mmap import mmap
from pathlib import Path
from typing import IO, cast

from hilum.imaging import dicomfile, limits
from hilum.imaging.errors import LimitError, UnreadableError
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
    pressed: bool = False  # the sender asked for haste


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
        self.spool = spool
        self._report = report
        self._counter = count()
        self._heavy = threading.RLock()

    def open(self) -> int:
        """The number of a new association, or of what stands for one."""
        return next(self._counter)

    def admit(
        self,
        association: int,
        sender: str,
        encoded: bytes | mmap,
        *,
        study_uid: str | None = None,
        pressed: bool = False,
    ) -> Instance:
        """Returns once the object is safely on disk. With `study_uid`, it must belong to that study."""
        try:
            with dicomfile.reading("The object"), ExitStack() as turn:
                # One costly object is parsed at a time, so its memory is not spent once for each sender.
                instance = _inspect(encoded, lambda: turn.enter_context(self._heavy))
        except UnreadableError as error:
            cause = "corrupt or truncated" if error.__cause__ else str(error).removeprefix("The object is ")
            log.warning("Refused an object from %r: %s", sender, cause)  # only a limit's text quotes nothing
            raise TurnedAwayError(CANNOT_UNDERSTAND, str(error).removeprefix("The object is ")) from None
        if not (instance.study_instance_uid and instance.series_instance_uid):
            log.warning("Refused an object from %r that has no study or series UID", sender)
            raise TurnedAwayError(DOES_NOT_MATCH, "StudyInstanceUID or SeriesInstanceUID is empty")
        if study_uid not in (None, instance.study_instance_uid):
            raise TurnedAwayError(DOES_NOT_MATCH, "it is not of the study that was asked for")
        try:
            path = self.spool.receive(encoded, sender)
        except OSError as error:
            log.error("Refused an object from %r: %s", sender, error.strerror)
            raise TurnedAwayError(OUT_OF_RESOURCES, f"cannot write to disk: {error.strerror}") from None
        self._report(Stored(association, sender, path, instance, pressed))
        return instance

    def close(self, association: int, *, released: bool) -> None:
        self._report(Closed(association, released))


def _inspect(encoded: bytes | mmap, heavy: Callable[[], object]) -> Instance:
    if len(encoded) > limits.MAX_FILE_BYTES + limits.MAX_VALUE_BYTES:  # a C-STORE has gained a file's header
        raise LimitError(f"past the limit of {limits.MAX_FILE_BYTES >> 20} MiB for one object")
    if len(encoded) > dicomfile.LIGHT_BYTES:
        heavy()
    stream = cast(IO[bytes], encoded) if isinstance(encoded, mmap) else BytesIO(encoded)
    dataset = dicomfile.parse(stream, pixels=True, lazy=True, heavy=heavy)
    instance = describe(dataset, Path())
    if instance.frames:
        dicomfile.check_pixel_data(dataset)
    return instance
