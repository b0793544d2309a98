"""Slices with their masks drawn on, as a series of Secondary Captures, for a PACS that stores no SEG."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset

from hilum import about
from hilum.imaging.stack import Slice, Stack
from hilum.imaging.volume import Labels
from hilum.reporting.concepts import KINDS, segment_of
from hilum.reporting.edition import MAX_DESCRIPTION, TITLES, derive_uid
from hilum.reporting.key_image import DIM, Page, image_name
from hilum.reporting.overlays import draw_view, quarter_turns
from hilum.segmentation.masks import Opacity

MAX_IMAGES = 30
VIEW, HEAD, FOOT = (600, 450), 48, 48
TITLE = "overlays"


class Source(Protocol):
    """Slices count from the feet, and hang as in a `Volume`."""

    stack: Stack

    def hu(self, index: int) -> NDArray[np.int16]: ...

    def labels(self, index: int, kind: str) -> Labels: ...


def overlay_series(key: Dataset, source: Source, lung_slices: Sequence[int]) -> Iterator[Dataset]:
    """From head to feet. `key` is the result's key image, which gives them their patient and their UIDs."""
    chosen = _choose(source, lung_slices)
    lungs, lobes, opacities = (np.stack([source.labels(index, kind) for index in chosen]) for kind in KINDS)
    turns = quarter_turns(lungs)
    outline, spacing = np.rot90(lungs.max(axis=0), turns), _pixel_mm(source.stack)[:: -1 if turns % 2 else 1]
    for place, index in enumerate(chosen):
        hu = np.rot90(source.hu(index), turns)
        lobe, opacity = (np.rot90(each[place], turns) for each in (lobes, opacities))
        item = source.stack.slices[index]
        caption = [
            f"{place + 1} of {len(chosen)}, from {len(lung_slices)} slices with lung",
            image_name(item),
        ]
        view = draw_view(hu, lobe, opacity, outline, spacing, VIEW)
        yield _capture(
            key, _framed(view, _description(key), ", ".join(filter(None, caption))), item, place + 1
        )


def _choose(source: Source, lung_slices: Sequence[int]) -> list[int]:
    """The most opaque slice of each slab, or else its middle one."""
    chosen = []
    for slab in reversed(np.array_split(lung_slices, min(MAX_IMAGES, len(lung_slices)))):
        opaque = [np.count_nonzero(source.labels(int(index), "opacities")) for index in slab]
        chosen.append(int(slab[np.argmax(opaque) if any(opaque) else len(slab) // 2]))
    return chosen


def _pixel_mm(stack: Stack) -> tuple[float, ...]:
    """Down and across, once a slice is hung."""
    frame = stack.slices[0].frame
    return frame.pixel_spacing[:: 1 if abs(frame.orientation[0]) >= abs(frame.orientation[1]) else -1]


def _description(key: Dataset) -> str:
    said = str(key.SeriesDescription)
    text = said.replace(TITLES["key"], TITLE) if TITLES["key"] in said else f"{said}, {TITLE}"
    return text if len(text) <= MAX_DESCRIPTION else said


def _framed(view: Image.Image, title: str, caption: str) -> Image.Image:
    width, foot = VIEW[0], HEAD + VIEW[1]
    page = Page(foot + FOOT)
    page.image.paste(view, (0, HEAD))
    page.write(width / 2, 14, title, 15, anchor="mm")
    page.write(width / 2, 35, caption, 14, DIM, "mm")
    page.write(8, 35, "R", 17)
    page.write(width - 8, 35, "L", 17, anchor="rm")
    for x, segment in zip((8, 140), map(segment_of, Opacity), strict=True):
        page.draw.rectangle((x, foot + 8, x + 12, foot + 20), segment.colour)
        page.write(x + 18, foot + 14, segment.name, 14)
    page.write(width - 8, foot + 14, "Outlines: estimated lobes", 14, DIM, "rm")
    page.write(8, foot + 35, about.NOTICE, 14)
    return page.image.crop((0, 0, width, foot + FOOT))


def _capture(key: Dataset, picture: Image.Image, item: Slice, number: int) -> Dataset:
    image = Dataset()
    for element in key:
        image.add(deepcopy(element))
    image.file_meta = deepcopy(key.file_meta)
    image.SeriesInstanceUID = derive_uid(key.SOPInstanceUID, TITLE)
    image.SOPInstanceUID = derive_uid(key.SOPInstanceUID, TITLE, number)
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    image.SeriesNumber, image.InstanceNumber = key.SeriesNumber + len(TITLES), number
    image.SeriesDescription = _description(key)
    if item.instance.sop_instance_uid:
        reference = Dataset()
        reference.ReferencedSOPClassUID = item.instance.sop_class_uid
        reference.ReferencedSOPInstanceUID = item.instance.sop_instance_uid
        if len(item.instance.frames) > 1:
            reference.ReferencedFrameNumber = item.frame.index + 1
        image.SourceImageSequence = [reference]
    image.Columns, image.Rows = picture.size
    image.add_new("PixelData", "OB", picture.tobytes())
    return image
