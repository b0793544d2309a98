"""Reading a DICOM Segmentation, Hilum's own or an editor's, back onto the slices of its CT."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.pixels.utils import pixel_array

from hilum.imaging import codecs, limits
from hilum.imaging.stack import Slice, Stack

MAX_FRAMES, MAX_FRAMES_A_SLICE = 200_000, 256
TOLERANCE = 0.25  # of a pixel, or of the step between slices
PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


class SegError(ValueError):
    """The message says why a SEG does not fit."""


class Placement(NamedTuple):
    """How a frame lies on a slice: the pixel of its first one, and the steps of its rows and columns."""

    frame: int
    segment: int | None  # None in a label map, whose values are the segments
    corner: tuple[int, int]
    steps: tuple[tuple[int, int], tuple[int, int]]


class SegFile:
    """Pixels stay on disk until a slice is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._placed: dict[Stack, dict[int, list[Placement]]] = {}
        self.dataset = dcmread(path, stop_before_pixels=True)
        self._shape = int(self.dataset.Rows), int(self.dataset.Columns)
        if not all(0 < size <= limits.MAX_MATRIX for size in self._shape):
            raise SegError(f"Its matrix is empty, or past the limit of {limits.MAX_MATRIX}.")
        if self.dataset.get("SamplesPerPixel", 1) != 1:
            raise SegError("It has more than one sample a pixel.")
        if int(self.dataset.NumberOfFrames) > MAX_FRAMES:
            raise SegError(f"It has more than {MAX_FRAMES} frames.")

    @property
    def source_series(self) -> set[str]:
        return {str(each.SeriesInstanceUID) for each in self.dataset.get("ReferencedSeriesSequence") or ()}

    def own_stack(self, stacks: list[Stack]) -> Stack:
        """Of a series' passes, the one that Hilum made this SEG from."""
        source = self._macro(0, "DerivationImageSequence").SourceImageSequence[0]
        first = source.ReferencedSOPInstanceUID, int(source.get("ReferencedFrameNumber") or 1) - 1
        count = len(self.dataset.ReferencedSeriesSequence[0].ReferencedInstanceSequence)

        def likeness(stack: Stack) -> tuple[bool, bool]:
            sources = {(item.instance.sop_instance_uid, item.frame.index) for item in stack.slices}
            return first in sources, len({uid for uid, _ in sources}) == count

        for stack in sorted(stacks, key=likeness, reverse=True):
            with suppress(SegError):
                self.place(stack)
                return stack
        raise SegError("The series' images have changed since this result.")

    def place(self, stack: Stack) -> dict[int, list[Placement]]:
        """The frames on each slice. They may be flipped, turned or cropped, but not resampled."""
        if stack not in self._placed:
            self._placed[stack] = self._place(stack)
        return self._placed[stack]

    def _place(self, stack: Stack) -> dict[int, list[Placement]]:
        positions = np.array([item.frame.position for item in stack.slices])
        to_pixels = np.linalg.inv(_axes(stack.slices[0]))
        heights = positions @ to_pixels[2]
        found: dict[tuple[object, ...], tuple[int, Any, Any]] = {}
        placed = defaultdict(list)
        for frame in range(int(self.dataset.NumberOfFrames)):
            place = (
                self._macro(frame, "PlanePositionSequence").ImagePositionPatient,
                self._macro(frame, "PlaneOrientationSequence").ImageOrientationPatient,
                self._macro(frame, "PixelMeasuresSequence").PixelSpacing,
            )
            position, orientation, spacing = key = tuple(map(tuple, place))
            if key not in found:
                index = int(np.abs(heights - np.dot(position, to_pixels[2])).argmin())
                down, across = (
                    np.multiply(orientation[3:], spacing[0]),
                    np.multiply(orientation[:3], spacing[1]),
                )
                moves = np.array([np.subtract(position, positions[index]), down, across]) @ to_pixels.T
                moves[:, 2] /= stack.step_mm
                whole = moves.round().astype(int)
                error = np.abs(moves - whole) * np.array([1, *self._shape])[:, None]
                square = np.abs(whole[1:, :2]).tolist() in ([[1, 0], [0, 1]], [[0, 1], [1, 0]])
                if error.max() > TOLERANCE or whole[:, 2].any() or not square:
                    raise SegError("It is not on the pixel grid of its CT. Export it with the CT's geometry.")
                found[key] = index, tuple(whole[0, :2].tolist()), tuple(map(tuple, whole[1:, :2].tolist()))
            index, corner, steps = found[key]
            segment = None
            if self.dataset.SegmentationType != "LABELMAP":
                segment = int(self._macro(frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)
            placed[index].append(Placement(frame, segment, corner, steps))
            if len(placed[index]) > MAX_FRAMES_A_SLICE:
                raise SegError(f"It has more than {MAX_FRAMES_A_SLICE} frames on one slice.")
        return dict(placed)

    def _macro(self, frame: int, keyword: str) -> Dataset:
        shared = self.dataset.get("SharedFunctionalGroupsSequence") or [Dataset()]
        group = shared[0] if keyword in shared[0] else self.dataset.PerFrameFunctionalGroupsSequence[frame]
        item: Dataset = group[keyword][0]
        return item

    def segments_on(
        self, stack: Stack, index: int, wanted: Collection[int]
    ) -> Iterator[tuple[int, NDArray[np.bool_]]]:
        """The number and the mask of each wanted segment that has a frame on a slice."""
        for placement in self.place(stack).get(index, ()):
            if placement.segment is not None and placement.segment not in wanted:
                continue
            pixels = _laid(self._frame(placement.frame), placement, stack.slices[index].instance.matrix)
            if placement.segment is None:
                yield from ((number, pixels == number) for number in wanted)
            else:  # a fractional one counts from half
                yield placement.segment, pixels > int(self.dataset.get("MaximumFractionalValue") or 1) // 2

    def _frame(self, frame: int) -> NDArray[Any]:
        syntax = self.dataset.file_meta.TransferSyntaxUID
        if syntax not in PLAIN or self.dataset.BitsAllocated != 1:
            plugin = codecs.PLUGIN if codecs.is_available(syntax) else ""
            return pixel_array(self._whole, index=frame, decoding_plugin=plugin)
        size = self._shape[0] * self._shape[1]
        start, spare = divmod(frame * size, 8)  # frames follow each other bit by bit
        packed = np.fromfile(self.path, np.uint8, (spare + size + 7) // 8, offset=self._pixels_at + start)
        return np.unpackbits(packed, bitorder="little")[spare : spare + size].reshape(self._shape)

    @cached_property
    def _whole(self) -> Dataset:
        return dcmread(self.path)

    @cached_property
    def _pixels_at(self) -> int:
        deferred: Any = dcmread(self.path, defer_size=0, specific_tags=["PixelData"])
        return int(deferred.get_item("PixelData", keep_deferred=True).value_tell)


def _axes(item: Slice) -> NDArray[np.float64]:
    """Its columns lead to the next row, to the next column, and a millimetre out of the plane."""
    across, down = np.reshape(item.frame.orientation, (2, 3))
    row_mm, column_mm = item.frame.pixel_spacing
    return np.column_stack([down * row_mm, across * column_mm, np.cross(across, down)])


def _laid(pixels: NDArray[Any], placement: Placement, matrix: tuple[int, int]) -> NDArray[Any]:
    steps = np.array(placement.steps)
    pixels = pixels if steps[0, 0] else pixels.T
    backwards = steps.sum(axis=0) < 0
    pixels = np.flip(pixels, tuple(np.flatnonzero(backwards)))
    start = placement.corner - backwards * (np.array(pixels.shape) - 1)
    if pixels.shape == matrix and not start.any():
        return pixels
    low, high = np.clip(start, 0, matrix), np.clip(start + pixels.shape, 0, matrix)
    whole = np.zeros(matrix, pixels.dtype)
    if (high > low).all():
        (top, left), (bottom, right) = low - start, high - start
        whole[low[0] : high[0], low[1] : high[1]] = pixels[top:bottom, left:right]
    return whole
