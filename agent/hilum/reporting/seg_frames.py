"""The frames of a segmentation, a thousand or more.

Building a dataset for each takes seconds. Their functional groups differ only by slice and by segment, so
each of those is encoded once, and a frame is the join of the bytes.
"""

import struct

import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag
from pydicom.uid import CTImageStorage
from pydicom.valuerep import format_number_as_ds

from hilum.reporting.concepts import SEGMENTS
from hilum.reporting.edition import Edition
from hilum.reporting.source_header import UTF8

ITEM_TAG = b"\xfe\xff\x00\xe0"


def fill_frames(seg: Dataset, edition: Edition) -> Dataset:
    """Replace the one frame per segment in `seg` with every frame that is not empty."""
    stack, masks = edition.stack, edition.analysis.study.masks
    samples = seg.PerFrameFunctionalGroupsSequence
    sample = samples[0]
    source = sample.DerivationImageSequence[0].SourceImageSequence[0]
    slices = []
    for item in stack.slices:
        source.ReferencedSOPClassUID = item.instance.sop_class_uid
        source.ReferencedSOPInstanceUID = edition.source_uid(item)
        source.pop("ReferencedFrameNumber", None)
        if item.instance.sop_class_uid != CTImageStorage:
            source.ReferencedFrameNumber = item.frame.index + 1
        sample.PlanePositionSequence[0].ImagePositionPatient = [
            *map(format_number_as_ds, item.frame.position)
        ]
        slices.append((_encode(sample, "DerivationImageSequence"), _encode(sample, "PlanePositionSequence")))
    content = _encode(sample, "FrameContentSequence")[:-8]  # all but its two index values

    frames: list[tuple[int, int]] = []
    packed: list[bytes] = []
    spare = np.zeros(0, bool)  # frames follow each other bit by bit, not byte by byte
    sources = [(segment.labels(masks), int(segment.part)) for segment in SEGMENTS]
    sources += [(segment.mask.view(np.uint8), 1) for segment in edition.plugin_segments.values()]
    for number, (labels, label) in enumerate(sources, 1):
        planes = stack.grid.to_source(labels)
        for index, plane in enumerate(stack.plane_of_slice):
            bits = (planes[plane] == label).ravel()
            if bits.any():
                bits = np.concatenate([spare, bits]) if len(spare) else bits
                whole = len(bits) - len(bits) % 8
                packed.append(np.packbits(bits[:whole], bitorder="little").tobytes())
                spare = bits[whole:]
                frames.append((number, index))
    packed.append(np.packbits(spare, bitorder="little").tobytes())
    packed.append(b"\0" * (sum(map(len, packed)) % 2))

    identities = [_encode(each, "SegmentIdentificationSequence") for each in samples]
    ranks = {index: rank for rank, index in enumerate(sorted({index for _, index in frames}), 1)}
    groups = bytearray()
    for number, index in frames:
        derivation, position = slices[index]
        group = (
            derivation
            + content
            + struct.pack("<2I", number, ranks[index])
            + position
            + identities[number - 1]
        )
        groups += ITEM_TAG + struct.pack("<I", len(group)) + group

    result = Dataset()  # highdicom's own class would keep an index of the frames that are replaced
    result.update(seg)
    result.file_meta = seg.file_meta
    result.NumberOfFrames = len(frames)
    result.SegmentsOverlap = "YES"
    result.add_new("PixelData", "OB", b"".join(packed))
    tag = Tag("PerFrameFunctionalGroupsSequence")
    result[tag] = RawDataElement(tag, "SQ", len(groups), bytes(groups), 0, False, True)
    result.set_original_encoding(False, True, convert_encodings(UTF8))  # so that pydicom copies those bytes
    return result


def _encode(dataset: Dataset, keyword: str) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    write_data_element(buffer, dataset[keyword])
    return bytes(buffer.getvalue())
