"""The DICOM Segmentation: binary, uncompressed and on the source pixel grid, as most viewers need."""

from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pydicom.valuerep import format_number_as_ds

from hilum import about
from hilum.reporting.concepts import ABNORMALITY, SEGMENTS, PluginSegment, Segment
from hilum.reporting.edition import Edition
from hilum.reporting.seg_frames import fill_frames
from hilum.segmentation.masks import Opacity


def build_seg(edition: Edition) -> Dataset:
    """highdicom writes the object for one slice, and `fill_frames` extends it to all of them."""
    stack, analysis = edition.stack, edition.analysis
    _, rows, columns = stack.grid.shape
    descriptions = [_describe(edition, number, each) for number, each in enumerate(SEGMENTS, 1)]
    descriptions += [_describe_plugins(edition, *each) for each in edition.plugin_segments.items()]
    sample = np.zeros((1, rows, columns, len(descriptions)), np.uint8)
    sample[0, 0, 0] = 1
    seg = hd.seg.Segmentation(
        source_images=[_source_image(edition)],
        pixel_array=sample,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=descriptions,
        content_label="HILUM",
        content_description=analysis.notice,
        transfer_syntax_uid=ExplicitVRLittleEndian,
        **edition.arguments("seg"),
    )
    seg.ImageComments = edition.comments
    dimensions = edition.uid("dimensions")
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = dimensions

    references = []
    for sop_instance_uid, sop_class_uid in edition.source_references().items():
        reference = Dataset()
        reference.ReferencedSOPClassUID = sop_class_uid
        reference.ReferencedSOPInstanceUID = sop_instance_uid
        references.append(reference)
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = references
    seg.SourceImageSequence = references
    return fill_frames(seg, edition)


def _source_image(edition: Edition) -> Dataset:
    stack = edition.stack
    first = stack.slices[0]
    image = edition.stand_in(CTImageStorage, edition.source_uid(first), edition.source_series_uid)
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.Modality = "CT"
    image.Rows, image.Columns = first.instance.matrix
    image.PixelSpacing = [*map(format_number_as_ds, first.frame.pixel_spacing)]
    image.ImageOrientationPatient = [*map(format_number_as_ds, first.frame.orientation)]
    image.ImagePositionPatient = [*map(format_number_as_ds, first.frame.position)]
    image.SliceThickness = format_number_as_ds(stack.thickness_mm)
    image.SpacingBetweenSlices = format_number_as_ds(round(stack.length_mm / (stack.grid.shape[0] - 1), 8))
    return image


def _description(
    edition: Edition, number: int, segment: Segment | PluginSegment, name: str, version: str, **more: Any
) -> hd.seg.SegmentDescription:
    review = edition.analysis.review
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.label,
        segmented_property_type=segment.concept,
        algorithm_type="SEMIAUTOMATIC" if review and review.masks else "AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name=name, family=codes.DCM.ArtificialIntelligence, version=version
        ),
        tracking_id=segment.label,
        tracking_uid=edition.uid("segment", number),
        display_color=hd.color.CIELabColor.from_rgb(*segment.colour),
        **more,
    )


def _describe_plugins(edition: Edition, number: int, segment: PluginSegment) -> hd.seg.SegmentDescription:
    answer = segment.answer
    return _description(
        edition, number, segment, answer.plugin, answer.version, segmented_property_category=ABNORMALITY
    )


def _describe(edition: Edition, number: int, segment: Segment) -> hd.seg.SegmentDescription:
    description = _description(
        edition,
        number,
        segment,
        about.NAME,
        edition.analysis.versions["segmenter"],
        segmented_property_category=segment.category,
        anatomic_regions=[codes.SCT.Lung] if isinstance(segment.part, Opacity) else None,
    )
    if segment.laterality:
        modifier = hd.sr.CodedConcept.from_code(segment.laterality)
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [
            modifier
        ]
    return description
