"""One case of `hilum extract` as a job for a worker. Its order and its result go through the spool."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from hilum.analysis.edits import edited
from hilum.analysis.extraction import AUTOMATIC, Provenance, feature_row
from hilum.analysis.pipeline import analyse_study
from hilum.analysis.result import Result, Status
from hilum.imaging.discovery import find_series
from hilum.imaging.series import DicomSeries, Series
from hilum.node import durable
from hilum.node.spool import Spool


class Order(BaseModel):
    """`study` picks one from files that hold several."""

    files: tuple[Path, ...]
    study: str
    edits: dict[str, Path]
    provenance: Provenance


class Extracted(BaseModel):
    status: Status
    reason: str = ""
    warnings: tuple[str, ...] = ()
    features: dict[str, float] = {}


class Papers(NamedTuple):
    order: Path
    claim: Path
    result: Path

    @classmethod
    def of(cls, spool: Spool, job: str) -> Papers:
        return cls(*(spool.cohorts / f"{job}.{name}" for name in cls._fields))


def perform(spool: Spool, job: str, examine: Callable[[Series], Result]) -> None:
    papers = Papers.of(spool, job)
    if not papers.order.exists() or (claim := durable.create_held(papers.claim)) is None:
        return
    with claim:
        try:
            extracted = _extract(Order.model_validate(json.loads(papers.order.read_text("utf-8"))), examine)
        except ValueError as error:
            extracted = Extracted(status=Status.FAILED, reason=str(error))
        except Exception as error:
            extracted = Extracted(status=Status.FAILED, reason=f"{type(error).__name__}: {error}")
        if papers.order.exists():
            durable.write_whole(papers.result, extracted.model_dump_json())
        else:  # nobody waits for it any more
            papers.claim.unlink(missing_ok=True)


def _extract(order: Order, examine: Callable[[Series], Result]) -> Extracted:
    series = [
        each
        for each in find_series(*order.files)
        if not isinstance(each, DicomSeries) or each.first.study_instance_uid == order.study
    ]
    result = analyse_study(series, examine)[0]
    if not (analysis := result.analysis):
        return Extracted(status=result.status, reason=result.reason or "")
    study, extraction = analysis.study, order.provenance.extraction
    if difference := Provenance.of(extraction, study.segmenter).difference(order.provenance):
        raise ValueError(f"The worker has {difference}. Give both the same release and --segmenter.")
    corrected = edited(study, order.edits) if order.edits else None
    features = feature_row(study, extraction)
    if corrected:
        features = feature_row(corrected, extraction) | {
            AUTOMATIC + name: each for name, each in features.items()
        }
    return Extracted(status=Status.ANALYSED, warnings=tuple(analysis.warnings), features=features)
