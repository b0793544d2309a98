"""DICOM files and zips from a browser or a script. They take the same door as a C-STORE."""

import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydicom.uid import MediaStorageDirectoryStorage
from starlette.concurrency import run_in_threadpool

from hilum.imaging.dicomfile import File, looks_like_dicom, reading
from hilum.imaging.discovery import members
from hilum.imaging.errors import UnreadableError
from hilum.node.door import Door, TurnedAwayError
from hilum.web.guard import Admin, Visit
from hilum.web.schemas import Uploaded

router = APIRouter(tags=["Administration"])

ABANDONED_SECONDS = 600
DIRECTORY = MediaStorageDirectoryStorage.encode()
SENDER = "upload"


class Batches:
    """A batch stands for an association: its studies are not complete before it ends."""

    def __init__(self, door: Door) -> None:
        self._door = door
        self._open: dict[str, tuple[int, float]] = {}
        self._lock = threading.Lock()

    def join(self, batch: str) -> int:
        now = time.monotonic()
        for name, (_, seen_at) in self._open.copy().items():
            if now > seen_at + ABANDONED_SECONDS:
                self.end(name, released=False)
        with self._lock:
            association = self._open[batch][0] if batch in self._open else self._door.open()
            self._open[batch] = association, now
        return association

    def end(self, batch: str, *, released: bool) -> None:
        if found := self._open.pop(batch, None):
            self._door.close(found[0], released=released)


BODY = {
    "requestBody": {
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    }
}


@router.post("/uploads", openapi_extra=BODY)
async def upload(
    visit: Admin,
    batch: Annotated[str, Query(max_length=64, description="Any name, for files that belong together.")] = "",
) -> Uploaded:
    """The body is one DICOM file or one zip. What is counted as stored is safely on disk."""
    try:
        visit.node.spool.check_room(int(visit.request.headers.get("content-length", 0)))
        with tempfile.NamedTemporaryFile(dir=visit.node.spool.scratch) as file:
            async for chunk in visit.request.stream():
                file.write(chunk)
            file.flush()
            return await run_in_threadpool(_admit, visit, Path(file.name), batch)
    except OSError as error:
        raise HTTPException(507, f"It cannot be written to disk: {error.strerror}.") from None
    except UnreadableError as error:
        raise HTTPException(422, str(error).replace(Path(file.name).name, "The zip")) from None


def _admit(visit: Visit, path: Path, batch: str) -> Uploaded:
    door, batches = visit.node.door, visit.request.app.state.batches
    visit.saw("uploaded files", None, detail=batch)
    association, whole = batches.join(batch) if batch else door.open(), False
    answer = Uploaded(stored=0, ignored=0, refused=[])
    try:
        for file in _files(path):
            name = "It" if file is path else file.name
            try:
                if encoded := _dicom_in(file, name):
                    door.admit(association, SENDER, encoded)
                answer.stored, answer.ignored = answer.stored + bool(encoded), answer.ignored + (not encoded)
            except UnreadableError as error:
                answer.refused.append(str(error))
            except TurnedAwayError as error:
                answer.refused.append(f"{name} was refused: {error}")
        whole = not answer.refused
    finally:
        if not batch:
            door.close(association, released=whole)
    return answer


def _files(path: Path) -> Iterator[File]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    yield from members(path) if is_zip else [path]


def _dicom_in(file: File, name: str) -> bytes | None:
    with reading(name), file.open("rb") as stream:
        start = stream.read(256)
        is_image = looks_like_dicom(start) and DIRECTORY not in start
        return start + stream.read() if is_image else None


@router.post("/uploads/{batch}/end", status_code=204)
def end_upload(batch: str, visit: Admin) -> None:
    """Says that a batch is whole, so that its studies need not wait."""
    visit.request.app.state.batches.end(batch, released=True)
