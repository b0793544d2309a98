"""A result's slices, masks and files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, JSONResponse
from sqlalchemy import select

from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.node import jobs
from hilum.node.service import Node
from hilum.node.stored import StoredResult
from hilum.node.tables import EntryRow, JobRow
from hilum.reporting.concepts import SEGMENTS
from hilum.web import views
from hilum.web.guard import Viewer, Visit
from hilum.web.schemas import Geometry, Id, Segment

router = APIRouter(prefix="/results/{result}", tags=["Results"])

BYTES = "application/octet-stream"
KEPT_OPEN = 32
KINDS = {"lobes": "lobe", "opacities": "opacity"}


class Opened(NamedTuple):
    study: int | None
    result: StoredResult


class Results:
    """The latest results that were looked at: their headers, and no pixels."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._load = lru_cache(KEPT_OPEN)(self._read)
        self._turns = lru_cache(KEPT_OPEN)(lambda _: threading.Lock())

    def open(self, job_id: int) -> Opened:
        with self._turns(job_id):  # a viewer asks for many slices at once
            opened = self._load(job_id)
            if opened.result.seg.path.exists():
                return opened
            self._load.cache_clear()  # retention has removed it, and the study may have come again
            return self._load(job_id)

    def _read(self, job_id: int) -> Opened:
        study, _ = _find(self._node, job_id)
        with self._node.ledger.read() as session:
            job = jobs.with_objects(session.get_one(JobRow, job_id))
            digests = jobs.digests(session, job.series_id)
        return Opened(study, StoredResult(self._node.spool, job.name, job.series_id, digests))


def _find(node: Node, job_id: int) -> tuple[int | None, JobRow]:
    with node.ledger.read() as session:
        if not (job := session.get(JobRow, job_id)) or not job.published_at:
            raise HTTPException(404, f"There is no result {job_id}.")
        entries = session.scalars(select(EntryRow).filter_by(study_id=job.series.study_id))
        return next(
            (each.id for each in entries if each.series.patient_id == job.series.patient_id), None
        ), job


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise HTTPException(410, "Its images have been removed. Send the study again to see them.") from None
    except (DeclinedError, UnreadableError, ValueError) as error:
        raise HTTPException(410, f"Its images cannot be shown. {error}") from None


def open_result(visit: Visit, result: int, index: int = 0) -> Opened:
    with _readable():
        opened: Opened = visit.request.app.state.results.open(result)
    if index >= opened.result.shape[0]:
        raise HTTPException(404, f"The last slice is {opened.result.shape[0] - 1}.")
    visit.saw("viewed the images", opened.study)
    return opened


@router.get("/geometry")
def geometry(result: Id, visit: Viewer) -> Geometry:
    """The size of its slices, and the meaning of its labels."""
    stored = open_result(visit, result).result
    stack = stored.stack
    _, row_mm, column_mm = np.linalg.norm(stack.grid.lps_affine[:3, :3], axis=0)[::-1]
    with _readable():
        opacity = [np.count_nonzero(stored.labels(z, "opacities")) for z in range(stored.shape[0])]
    return Geometry(
        slices=stored.shape[0],
        rows=stored.shape[1],
        columns=stored.shape[2],
        spacing=(stack.step_mm, row_mm, column_mm),
        numbers=[frame.index + 1 if len(each.frames) > 1 else each.number for each, frame, _ in stack.slices],
        opacity=list(map(int, opacity)),
        segments=[
            Segment.model_validate(
                {"kind": KINDS[each.kind], "label": each.part, "name": each.name, "colour": each.colour}
            )
            for each in SEGMENTS
            if each.kind in KINDS
        ],
    )


@router.get("/slices/{index}", response_class=Response, responses={200: {"content": {BYTES: {}}}})
def slice_of_ct(result: Id, index: Id, visit: Viewer) -> Response:
    """Rows × columns of Hounsfield units, as little-endian 16-bit integers."""
    stored = open_result(visit, result, index).result
    with _readable():
        return Response(stored.hu(index).astype("<i2").tobytes(), media_type=BYTES)


@router.get("/masks/{index}", response_class=Response, responses={200: {"content": {BYTES: {}}}})
def slice_of_masks(result: Id, index: Id, visit: Viewer) -> Response:
    """Rows × columns of bytes: the lobe, plus eight times the opacity."""
    stored = open_result(visit, result, index).result
    with _readable():
        return Response(
            (stored.labels(index, "lobes") | stored.labels(index, "opacities") << 3).tobytes(),
            media_type=BYTES,
        )


@router.get("/thumbnail", response_class=FileResponse)
def thumbnail(result: Id, visit: Viewer) -> Response:
    """Its most opaque key slice, or else its key image."""
    study, job = _find(visit.node, result)
    visit.saw("saw it in the worklist", study)
    folder = visit.node.spool.results / job.name
    return _file(
        next((path for name in ("thumbnail.jpg", "key.png") if (path := folder / name).exists()), None)
    )


@router.get("/files/{name}", response_class=FileResponse)
def download(result: Id, name: str, visit: Viewer) -> Response:
    """One of the files that its study lists for it."""
    study, job = _find(visit.node, result)
    path = visit.node.spool.results / job.name / name if name in views.files(visit.node.spool, job) else None
    response: Response = _file(path, f"hilum-{result}-{name}")
    if name == "result.json":
        attachment = {"Content-Disposition": response.headers["content-disposition"]}
        response = JSONResponse(views.summary(visit.node.spool, job), headers=attachment)
    visit.saw("downloaded", study, detail=f"{name} of result {result}")
    return response


def _file(path: Path | None, name: str | None = None) -> FileResponse:
    if path is None:
        raise HTTPException(404, "There is no such file.")
    return FileResponse(path, filename=name)
