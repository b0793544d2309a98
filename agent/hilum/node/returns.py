"""A SEG that was corrected in an editor and sent back."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from hilum import about
from hilum.analysis.review import Verdict
from hilum.imaging.dicomfile import reading
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.header import text
from hilum.imaging.volume import Labels
from hilum.node import audit, jobs, reviews
from hilum.node.corrections import keep
from hilum.node.ledger import Ledger
from hilum.node.spool import Spool
from hilum.node.stored import OWN_PARTS, Parts, StoredResult
from hilum.node.tables import UNDECIDED, EntryRow, ReturnedRow, SeriesRow
from hilum.reporting.concepts import KINDS, SCHEME, SEGMENTS
from hilum.reporting.seg_reading import SegError, SegFile
from hilum.segmentation.masks import LUNG_OF_LOBE, UNTYPED_LABEL, Lung, Opacity
from hilum.segmentation.overlap import Mask, dice

log = logging.getLogger(__name__)

UNTYPED = re.compile(r"(lung )?opacit(y|ies)\b")
MIN_LUNG_DICE, MIN_COVER, MIN_SLICES_COVER = 0.5, 0.5, 0.95


class Returns:
    """Takes each SEG that was sent to the node as a correction, or says why not."""

    def __init__(self, ledger: Ledger, spool: Spool, wake: Callable[[], None]) -> None:
        self._ledger, self._spool, self._wake = ledger, spool, wake

    def step(self) -> float:
        with self._ledger.read() as session:
            unread = session.scalars(select(ReturnedRow).filter_by(taken=None).order_by(ReturnedRow.id)).all()
            for returned in unread:
                path = self._spool.image(returned.series_id, returned.digest)
                if (
                    not any(each.state in UNDECIDED for each in returned.series.study.series)
                    and path.exists()
                ):
                    break
            else:
                return 0.5
            try:
                self._take(session, returned)
            except (SegError, DeclinedError, UnreadableError, reviews.ConflictError) as error:
                self._refuse(returned, str(error))
            except Exception as error:  # or this one would be tried for ever, ahead of all others
                log.exception("Series %d could not be read as a correction", returned.series_id)
                self._refuse(returned, f"Reading it broke off with {type(error).__name__}.")
        self._wake()
        return 0

    def _refuse(self, returned: ReturnedRow, cause: str) -> None:
        with self._ledger.write() as session:
            _conclude(session, returned.id, False, f"It is not taken as a correction. {cause}")

    def _take(self, session: Session, returned: ReturnedRow) -> None:
        with _blaming():
            seg = SegFile(self._spool.image(returned.series_id, returned.digest))
            parts, sources = _parts(seg.dataset), seg.source_series
        row = _corrected_series(returned.series, sources)
        job = reviews.seen_result(session, row, version := reviews.version_of(session, row) or "")
        result = StoredResult(self._spool, jobs.with_objects(job).name, row.id, jobs.digests(session, row.id))
        with _blaming():
            theirs = {kind: result.mask(kind, seg, parts) for kind in KINDS}
        standing = {kind: result.mask(kind) for kind in KINDS}
        drawn, note = _changes(standing, theirs, set(parts.values()))

        earlier = [each for each in reviews.of_images(session, row) if each.verdict == Verdict.CORRECTED]
        if earlier:
            before = SegFile(self._spool.results / jobs.with_objects(earlier[-1].job).name / "seg.dcm")
            if any(_undoes(kind, result.mask(kind, before), standing[kind], drawn[kind]) for kind in drawn):
                raise SegError(f"It would undo the correction by {earlier[-1].reader}. Edit the latest SEG.")
        masks = keep(self._spool, result, drawn, earlier[-1].masks if earlier else None)
        reader = text(seg.dataset, "ContentCreatorName").replace("^", " ").strip() or "an unnamed reader"
        with self._ledger.write() as writing:
            comment = f"A SEG from {returned.series.sender}. {note}".strip()
            series = writing.get_one(SeriesRow, row.id)
            reviews.add(writing, series, version, reader, Verdict.CORRECTED, masks, comment=comment)
            entry = writing.scalar(select(EntryRow.id).filter_by(series_id=row.id))
            who = f"{series.reviews[-1].reader} (by a SEG)"
            audit.record(writing, who, returned.series.sender, "corrected the result", entry)
            _conclude(writing, returned.id, True, f"It corrects series {row.number}. {note}".strip())


@contextmanager
def _blaming() -> Iterator[None]:
    """Whatever else a stranger's SEG makes the parser raise is that file's fault."""
    misfit = None
    with reading("It"):
        try:
            yield
        except SegError as error:
            misfit = error
    if misfit:
        raise misfit


def _conclude(session: Session, returned_id: int, taken: bool, reason: str) -> None:
    returned = session.get_one(ReturnedRow, returned_id)
    returned.taken, returned.reason = taken, reason
    jobs.look_again(returned.series)
    log.info("Series %d: %s as a correction", returned.series_id, "taken" if taken else "not taken")


def _corrected_series(returned: SeriesRow, sources: set[str]) -> SeriesRow:
    for row in returned.study.series:
        if row.series_instance_uid in sources and jobs.standing_result(row):
            if row.patient_id != returned.patient_id:
                raise SegError("It names another patient than its CT does.")
            return row
    raise SegError("It refers to no series that has a result here.")


def _parts(seg: Dataset) -> Parts:
    """By their labels, which editors keep. Another program's lungs or a reader's tumour correct nothing."""
    parts, strangers, by_others = {}, [], []
    for item in seg.SegmentSequence:
        label = " ".join(re.findall(r"[^\W_]+", text(item, "SegmentLabel").casefold()))
        known = [each for each in SEGMENTS if f"{label} ".startswith(f"{each.name.casefold()} ")]
        codes = item.get("SegmentedPropertyTypeCodeSequence") or [Dataset()]
        if text(codes[0], "CodingSchemeDesignator") == SCHEME or label == "background":
            continue  # a plugin's own mask, which it draws anew
        if known or UNTYPED.match(label):
            part = (known[0].kind, int(known[0].part)) if known else ("opacities", UNTYPED_LABEL)
            parts[int(item.SegmentNumber)] = part
            automatic = text(item, "SegmentAlgorithmType") == "AUTOMATIC"
            by_others.append(automatic and text(item, "SegmentAlgorithmName") != about.NAME)
        else:
            strangers.append(text(item, "SegmentLabel"))
    if strangers or not parts:
        raise SegError(
            f"Hilum does not know the segment {min(strangers, default='')!r}. "
            "Keep its own labels, and name a new one Ground glass, Consolidation or Opacity."
        )
    if all(by_others):
        raise SegError("Another program made it, and no person.")
    drawn = any(text(item, "SegmentAlgorithmType") == "MANUAL" for item in seg.SegmentSequence)
    if text(seg, "Manufacturer") == about.NAME and not (drawn or text(seg, "ContentCreatorName")):
        raise SegError(
            "It is a copy of Hilum's output. One that a person edited needs a Content Creator's Name."
        )
    return parts


def _changes(
    standing: Mapping[str, Labels], theirs: dict[str, Labels], present: set[tuple[str, int]]
) -> tuple[dict[str, Labels], str]:
    """Editors leave out empty segments, and readers export only those that they touched.

    So a missing opacity was erased only if all else is there.
    """
    missing = [
        part for part in OWN_PARTS.values() if part not in present and (standing[part[0]] == part[1]).any()
    ]
    whole = all(kind == "opacities" for kind, _ in missing)
    only_untyped = {label for kind, label in present if kind == "opacities"} == {UNTYPED_LABEL}
    if only_untyped and not whole and _share(theirs["opacities"], standing["opacities"]) < MIN_COVER:
        raise SegError("Its one opacity could add to Hilum's or replace them. Export all of the segments.")
    note = ""
    for kind, label in missing:
        kept = kind != "opacities" or not (whole or only_untyped)
        if kept:
            np.copyto(theirs[kind], label, where=(standing[kind] == label) & (theirs[kind] == 0))
        if kind == "opacities" and not only_untyped:
            name = Opacity(label).name.lower().replace("_", " ")
            note += f"It has no {name}, so that was {'kept' if kept else 'erased'}. "
    drawn = {kind: labels for kind, labels in theirs.items() if not np.array_equal(labels, standing[kind])}
    if not drawn:
        raise SegError("It changes nothing.")
    lungs = drawn.get("lungs", LUNG_OF_LOBE[drawn["lobes"]] if "lobes" in drawn else standing["lungs"])
    if _share(lungs.any(axis=(1, 2)), standing["lungs"].any(axis=(1, 2))) < MIN_SLICES_COVER:
        raise SegError("Its lungs end early, as if it were made from a result for fewer slices.")
    for side in Lung:
        seen = (lungs == side) | ((standing["lungs"] == side) & (theirs["opacities"] > 0))
        if (standing["lungs"] == side).any() and dice(seen, standing["lungs"] == side) < MIN_LUNG_DICE:
            raise SegError(f"Its {side.name.lower()} lung is largely elsewhere: is it mirrored or shifted?")
    return {"opacities": standing["opacities"] * (lungs > 0)} | drawn, note.strip()


def _share(mask: Labels | Mask, of: Labels | Mask) -> float:
    return float((mask[of > 0] > 0).mean()) if of.any() else 1.0


def _undoes(kind: str, before: Labels, corrected: Labels, theirs: Labels) -> bool:
    """A SEG does not say which one it was edited from, but most of a correction survives further work."""
    changed = before != corrected
    before, corrected, theirs = before[changed], corrected[changed], theirs[changed]
    back = theirs == before
    if kind == "opacities":
        back |= (theirs == UNTYPED_LABEL) & (corrected == 0)
    return 2 * int(back.sum()) > len(back)
