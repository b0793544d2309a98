"""Reviewed studies as a cohort, which `hilum extract` and `hilum train-segmenter` both read."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import select

from hilum import about
from hilum.analysis.review import Verdict
from hilum.imaging.errors import UnreadableError
from hilum.imaging.nifti import write_labels
from hilum.imaging.pixels import decode_stack
from hilum.node import jobs, reviews
from hilum.node.ledger import Ledger
from hilum.node.spool import Spool
from hilum.node.stored import StoredResult
from hilum.node.tables import EntryRow, ReviewRow
from hilum.sheets.writing import write_csv


def export(ledger: Ledger, spool: Spool, out: Path) -> Iterator[Path]:
    """Writes a folder for each case, and then the sheets. Yields each file when it is whole."""
    rows, skipped = [], []
    patients: dict[str, str] = {}
    with ledger.read() as session:
        ids = session.scalars(
            select(EntryRow.id).where(EntryRow.review_id.is_not(None)).order_by(EntryRow.id)
        ).all()
    for entry_id in ids:
        name = f"case-{entry_id}"
        with ledger.read() as session:
            series = session.get_one(EntryRow, entry_id).series
            opinions, job = reviews.of_images(session, series), jobs.standing_result(series)
            if not (opinions and job and reviews.version_of(session, series)):
                skipped.append({"id": name, "reason": "A new result is on its way, or has failed."})
                continue
            if opinions[-1].verdict == Verdict.REJECTED:
                skipped.append({"id": name, "reason": "Its masks were rejected."})
                continue
            job, digests = jobs.with_objects(job), jobs.digests(session, series.id)
        try:
            result = StoredResult(spool, job.name, series.id, digests)
            volume, stack = decode_stack(result.stack), result.stack
            summary = json.loads((spool.results / job.name / "result.json").read_text("utf-8"))
        except (UnreadableError, ValueError, OSError) as error:
            skipped.append({"id": name, "reason": f"It cannot be read: {error}"})
            continue
        (folder := out / name).mkdir()
        # Lobes are estimates, which training would take for the truth, unless a reader drew them.
        kinds = ["lungs", "opacities", *["lobes"] * _has_lobes(spool, opinions[-1])]
        arrays = {"ct": volume.hu} | {kind: result.on_volume(result.mask(kind)) for kind in kinds}
        for kind, array in arrays.items():
            write_labels(folder / f"{kind}.nii.gz", array, stack.grid, about.NOTICE)
        # Enough to keep a patient's scans on one side of a split.
        patient = patients.setdefault(series.patient_id or name, name)
        meta = {"patient_id": patient, "slice_thickness_mm": stack.thickness_mm}
        (folder / "meta.json").write_text(json.dumps(meta), "utf-8")
        yield from sorted(folder.iterdir())
        known = {key: value for key, value in summary.get("clinical", {}).items() if key in ("age", "male")}
        rows.append({"id": name, "patient": patient, **_labels(opinions), **known})
    for file, table in (("labels.csv", rows), ("skipped.txt", skipped)):
        if table:
            write_csv(table, text := io.StringIO())
            (out / file).write_text(text.getvalue(), "utf-8")
            yield out / file


def _has_lobes(spool: Spool, review: ReviewRow) -> bool:
    if not review.masks:
        return False
    with np.load(spool.drawn(review.masks)) as drawn:
        return "lobes" in drawn


def _labels(opinions: list[ReviewRow]) -> dict[str, Any]:
    """What more than half of the readers who gave one said."""
    labels = {}
    for name in ("label", "corads"):
        votes = Counter(reviews.by_reader(opinions, name).values())
        labels[name] = next((value for value, count in votes.items() if 2 * count > votes.total()), None)
    return labels
