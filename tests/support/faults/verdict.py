"""What the node and the PACS hold after a run, and what is wrong with it."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

from pydicom import dcmread
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage

from hilum.node import durable, overview
from hilum.node.ledger import Ledger
from tests.support.programs import until


@dataclass
class Stored:
    """An object in the PACS. Only an SR has the last three."""

    uid: str
    modality: str
    study: str
    patient_id: str
    sources: frozenset[str]
    seg: str | None = None
    replaces: str | None = None
    lung_hu: float | None = None


@dataclass
class Evidence:
    series: list[dict]  # as `hilum status` has them, with the UIDs of the images that are `kept`
    pacs: list[Stored]
    litter: list[str]
    log: str


def gather(node, orthanc, *workers):
    ledger, spool = Ledger(node.data), node.spool
    with ledger.read() as session:
        series = overview.list_series(session, 1 << 30)
    ledger.engine.dispose()
    for each in series:
        files = spool.image(each["id"], "").parent.glob("*.dcm")
        each["kept"] = {dcmread(file).SOPInstanceUID for file in files}

    def litter():
        folders = spool.incoming, spool.jobs, spool.claims
        return [*(path for each in folders for path in durable.visible(each)), *spool.results.glob(".*")]

    def has_started():
        with suppress(OSError):
            return orthanc.get("system")

    with suppress(AssertionError):  # a worker may still be at a job that was withdrawn
        until(lambda: not litter(), 60)
    until(has_started)
    files = (orthanc.fetch(f"instances/{each}/file") for each in orthanc.get("instances"))
    pacs = [_stored(dcmread(BytesIO(file), stop_before_pixels=True)) for file in files]
    return Evidence(series, pacs, list(map(str, litter())), "".join(each.log for each in (node, *workers)))


def _stored(dataset):
    def named(keyword):
        studies = dataset.get(keyword, []) if keyword else [dataset]
        series = (each for study in studies for each in study.get("ReferencedSeriesSequence", []))
        items = (each.get("ReferencedSOPSequence") or each.ReferencedInstanceSequence for each in series)
        return {item.ReferencedSOPInstanceUID: item.ReferencedSOPClassUID for each in items for item in each}

    is_sr = dataset.Modality == "SR"
    evidence = named("CurrentRequestedProcedureEvidenceSequence" if is_sr else None)
    sources = frozenset(uid for uid, kind in evidence.items() if kind == CTImageStorage)
    stored = Stored(
        dataset.SOPInstanceUID, dataset.Modality, dataset.StudyInstanceUID, dataset.PatientID, sources
    )
    if is_sr:
        (stored.seg,) = evidence.keys() - sources
        stored.replaces = next(iter(named("PredecessorDocumentsSequence")), None)
        stored.lung_hu = next(  # the first is of both lungs
            float(item.MeasuredValueSequence[0].NumericValue)
            for group in dataset.ContentSequence[-1].ContentSequence
            for item in group.ContentSequence
            if item.ConceptNameCodeSequence[0].CodeValue == codes.DCM.MeanAttenuationCoefficient.value
        )
    return stored


def faults_in(cases, evidence):
    found = [f"litter: {path}" for path in evidence.litter]
    held = [
        *(each["study_instance_uid"] for each in evidence.series),
        *(each.study for each in evidence.pacs),
    ]
    found += [f"stray: {study}" for study in set(held) - {case.uid for case in cases}]
    for case in cases:
        rows = [each for each in evidence.series if each["study_instance_uid"] == case.uid]
        objects = [each for each in evidence.pacs if each.study == case.uid]
        leaked = ["named in a log"] * any(secret in evidence.log for secret in (case.patient_id, case.uid))
        faults = [*_in_the_node(case, rows), *_in_the_pacs(case, objects), *leaked]
        found += [f"{fault}: {case.patient_id}" for fault in faults]
    return found


def _in_the_node(case, rows):
    if sorted(row["series_instance_uid"] for row in rows) != sorted(series.uid for series in case.series):
        yield "lost or doubled series"
        return
    for series in case.series:
        row = next(row for row in rows if row["series_instance_uid"] == series.uid)
        if row["state"] != series.end:
            yield f"wrong state, {row['state']} for {series.end} ({row['reason']})"
        if (row["kept"], row["images"]) != (series.images, len(series.images)):
            yield "lost image"
        if row["patient_id"] != case.patient_id:
            yield "wrong patient in the ledger"


def _in_the_pacs(case, objects):
    """A sender that pauses rightly gets a result for part of its series, which a later one must replace."""
    if any(each.patient_id != case.patient_id for each in objects):
        yield "wrong patient"
    reports = [each for each in objects if each.modality == "SR"]
    segs = {each.uid: each.sources for each in objects if each.modality == "SEG"}
    counts = Counter(each.modality for each in objects)
    if counts != Counter(dict.fromkeys(("OT", "SEG", "SR"), len(reports))):
        yield "lost or doubled object"
    elif any(segs.get(each.seg) != each.sources for each in reports):
        yield "SEG of other images"
    if len({each.sources for each in reports}) < len(reports):
        yield "duplicate result"

    owed = [series for series in case.series if series.end in ("superseded", "delivered")]
    if not all(any(each.sources <= series.images for series in owed) for each in reports):
        yield "result that was not due"
    for series in owed:
        whole = [each for each in reports if each.sources == series.images]
        if not whole:
            yield "lost result"
        elif abs(whole[0].lung_hu - series.lung_hu) > 0.001:
            yield "result of other pixels"
    replaced = [each.replaces for each in reports]
    standing = [each.sources for each in reports if each.uid not in replaced]
    if reports and (standing != [series.images for series in owed[-1:]] or replaced.count(None) != 1):
        yield "wrong result stands"
