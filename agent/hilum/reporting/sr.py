"""The TID 1500 measurement report."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage, SegmentationStorage

from hilum import about
from hilum.analysis.findings import Answer, Detail
from hilum.analysis.measurements import Extent, Measurements
from hilum.analysis.review import Review
from hilum.analysis.study import DEFAULT_RADIOMICS
from hilum.reporting.concepts import ABNORMALITY, SCHEME, SEGMENTS, PluginSegment, Segment, private, unit
from hilum.reporting.edition import Edition, derive_uid
from hilum.reporting.radiomics_codes import feature_concept, feature_unit
from hilum.segmentation.masks import Lobe, Lung, Opacity

CONTAINS = hd.sr.RelationshipTypeValues.CONTAINS
INVOLVEMENT = private("involvement", "Involvement by opacity")
PRIORITY = private("priority", "Suggested worklist priority")
PROBABILITY = private("probability", "Probability")
WARNING = private("warning", "Warning")

Item = hd.sr.ContentItem
Group = hd.sr.MeasurementsAndQualitativeEvaluations
VolumetricGroup = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations


def build_sr(edition: Edition) -> Dataset:
    analysis = edition.analysis
    measured = analysis.study.measurements
    algorithm = hd.sr.AlgorithmIdentification(about.NAME, analysis.versions["segmenter"])
    groups: list[Group | VolumetricGroup] = [
        _group(edition, "Summary", algorithm, _summary(edition)),
        *(_finding_group(edition, answer) for answer in analysis.answers if answer.finding),
        _group(edition, "Both lungs", algorithm, _both_lungs(measured)),
        *(_segment_group(edition, number, each, algorithm) for number, each in enumerate(SEGMENTS, 1)),
        *(_plugin_segment_group(edition, *each) for each in edition.plugin_segments.items()),
        _radiomics_group(edition),
    ]
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=derive_uid("device"), name=about.NAME)
    report = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=Code("24627-2", "LN", "CT Chest"),
        imaging_measurements=groups[:1],
        title=codes.DCM.ImagingMeasurementReport,
    )

    sources = edition.source_references()
    evidence = [
        edition.stand_in(sop_class, uid, edition.source_series_uid) for uid, sop_class in sources.items()
    ]
    evidence.append(
        edition.stand_in(SegmentationStorage, edition.uid("seg", "instance"), edition.uid("seg", "series"))
    )
    previous = None
    if old := edition.predecessor:
        previous = [edition.stand_in(ComprehensiveSRStorage, old.sop_instance_uid, old.series_instance_uid)]
    sr = hd.sr.ComprehensiveSR(
        evidence=evidence,
        content=report[0],
        is_complete=True,
        previous_versions=previous,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name="Hilum's own codes")],
        **edition.arguments("sr"),
    )
    # The rest go in afterwards: highdicom would copy them, and search them three times, to no effect here.
    sr.ContentSequence[-1].ContentSequence.extend(group[0] for group in groups[1:])
    if analysis.review and analysis.review.verifies:
        sr.VerificationFlag, sr.VerifyingObserverSequence = "VERIFIED", [_verifier(analysis.review)]
    return sr


def _verifier(review: Review) -> Dataset:
    """Not through highdicom, which would log a name without a caret, and take the time of writing."""
    observer = Dataset()
    observer.VerifyingObserverName = review.reader.replace("=", " ").replace("^", " ")
    observer.VerifyingObserverIdentificationCodeSequence = []
    observer.VerifyingOrganization = f"A reader at this {about.NAME} node"
    observer.VerificationDateTime = f"{datetime.fromtimestamp(review.at).astimezone():%Y%m%d%H%M%S%z}"
    return observer


def _summary(edition: Edition) -> list[Item]:
    analysis = edition.analysis
    priority = private(analysis.priority.value, analysis.priority.value.replace("_", " ").capitalize())
    items = [
        _text(codes.DCM.Comment, f"{about.NOTICE} {about.SCOPE}"),
        hd.sr.CodeContentItem(PRIORITY, priority, CONTAINS),
        *(_text(private("raised_by", "Raised by"), reason) for reason in analysis.verdict[1]),
        *(_text(WARNING, warning) for warning in analysis.warnings),
    ]
    if analysis.review:
        items.append(_text(private("review", "Review"), analysis.review.statement))
    if analysis.prior and analysis.prior.study_instance_uid:
        items.append(
            _text(private("prior_study", "Prior study instance UID"), analysis.prior.study_instance_uid)
        )
    if edition.predecessor:
        items.append(_text(codes.DCM.Comment, "This report replaces Hilum's earlier one for this study."))
    return items


def _finding_group(edition: Edition, answer: Answer) -> Group:
    finding = answer.finding
    assert finding
    items = [
        _detail(answer.plugin, finding),
        *(_detail(f"{answer.plugin}.{key}", detail) for key, detail in finding.details.items()),
        *([] if finding.probability is None else [_number(PROBABILITY, finding.probability, "")]),
        _detail("flag", Detail("Raises priority", finding.flag)),
        *([_text(private("basis", "Basis"), finding.basis)] if finding.basis else []),
        *(_text(private("reason", "Reason"), reason) for reason in finding.reasons),
    ]
    return _group(edition, answer.plugin, hd.sr.AlgorithmIdentification(answer.plugin, answer.version), items)


def _both_lungs(measured: Measurements) -> list[Item]:
    bands = [
        _number(private(f"band{index}", f"Involvement by opacity with HU {name}"), round(percent, 3), "%")
        for index, (name, percent) in enumerate(measured.hu_bands.items(), 1)
    ]
    return [
        *_extent(measured.total),
        _number(private("infected_lobes", "Number of involved lobes"), measured.infected_lobes, ""),
        _number(private("lesion_count", "Number of lesions"), measured.lesion_count, ""),
        *bands,
    ]


def _extent(extent: Extent) -> list[Item]:
    values = [
        (codes.SCT.Volume, extent.ml, "ml"),
        (INVOLVEMENT, extent.opacity_percent, "%"),
        (private("ground_glass_ml", "Ground glass volume"), extent.ground_glass_ml, "ml"),
        (private("consolidation_ml", "Consolidation volume"), extent.consolidation_ml, "ml"),
        (codes.DCM.MeanAttenuationCoefficient, extent.mean_hu, "HU"),
    ]
    return [_number(name, round(value, 3), units) for name, value, units in values if value is not None]


def _segment_group(
    edition: Edition, number: int, segment: Segment, algorithm: hd.sr.AlgorithmIdentification
) -> VolumetricGroup:
    measured, part = edition.analysis.study.measurements, segment.part
    if isinstance(part, Lung | Lobe):
        items = _extent(measured.lungs[part] if isinstance(part, Lung) else measured.lobes[part])
    else:
        total = measured.total
        ml = total.ground_glass_ml if part is Opacity.GROUND_GLASS else total.consolidation_ml
        items = [_number(codes.SCT.Volume, round(ml, 3), "ml")]
    site = codes.SCT.Lung if isinstance(part, Opacity) else segment.concept
    sites = [hd.sr.FindingSite(site, segment.laterality)]
    return _volumetric(
        edition,
        number,
        segment,
        items,
        finding_category=segment.category,
        finding_sites=sites,
        algorithm_id=algorithm,
    )


def _plugin_segment_group(edition: Edition, number: int, segment: PluginSegment) -> VolumetricGroup:
    ml = np.count_nonzero(segment.mask) * edition.analysis.study.volume.voxel_ml
    algorithm = hd.sr.AlgorithmIdentification(segment.answer.plugin, segment.answer.version)
    items = [_number(codes.SCT.Volume, round(ml, 3), "ml")]
    return _volumetric(edition, number, segment, items, finding_category=ABNORMALITY, algorithm_id=algorithm)


def _volumetric(
    edition: Edition, number: int, segment: Segment | PluginSegment, items: list[Item], **more: Any
) -> VolumetricGroup:
    group = VolumetricGroup(
        tracking_identifier=hd.sr.TrackingIdentifier(edition.uid("segment", number), segment.label),
        referenced_segment=hd.sr.ReferencedSegment(
            SegmentationStorage,
            edition.uid("seg", "instance"),
            number,
            source_series=hd.sr.SourceSeriesForSegmentation(edition.source_series_uid),
        ),
        finding_type=segment.concept,
        **more,
    )
    group[0].ContentSequence.extend(items)
    return group


def _radiomics_group(edition: Edition) -> Group:
    analysis = edition.analysis
    settings = [f"{DEFAULT_RADIOMICS.voxel_mm:g} mm voxels", f"{DEFAULT_RADIOMICS.bin_count} bins"]
    algorithm = hd.sr.AlgorithmIdentification(
        f"{about.NAME} radiomics", analysis.versions["radiomics"], settings
    )
    items = [
        _number(feature_concept(name), value, feature_unit(name))
        for name, value in analysis.radiomics.items()
    ]
    return _group(edition, "Radiomics of both lungs", algorithm, items)


def _group(
    edition: Edition, name: str, algorithm: hd.sr.AlgorithmIdentification, items: Iterable[Item]
) -> Group:
    """A group about both lungs. A volumetric group can name only one segment, so this one lists the two."""
    group = Group(
        tracking_identifier=hd.sr.TrackingIdentifier(edition.uid("group", name), name),
        finding_sites=[hd.sr.FindingSite(codes.SCT.Lung, codes.SCT.Bilateral)],
        algorithm_id=algorithm,
    )
    lungs: Sequence[int] = [number for number, each in enumerate(SEGMENTS, 1) if isinstance(each.part, Lung)]
    source = hd.sr.ImageContentItem(
        codes.SCT.Source,
        SegmentationStorage,
        edition.uid("seg", "instance"),
        referenced_segment_numbers=lungs,
        relationship_type=CONTAINS,
    )
    group[0].ContentSequence.extend([source, *items])
    return group


def _detail(code: str, detail: Detail) -> Item:
    name = private(code, detail.label)
    if detail.code:
        return hd.sr.CodeContentItem(name, Code(*detail.code, detail.text), CONTAINS)
    return (
        _text(name, detail.value)
        if isinstance(detail.value, str)
        else _number(name, detail.value, detail.unit)
    )


def _number(name: Code | hd.sr.CodedConcept, value: float, units: str) -> Item:
    return hd.sr.NumContentItem(name, value, unit(units), relationship_type=CONTAINS)


def _text(name: Code, value: str) -> Item:
    return hd.sr.TextContentItem(name, value, CONTAINS)
