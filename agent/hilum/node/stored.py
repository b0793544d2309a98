"""A published result, read back from the spool: its slices and its masks, hung as in a `Volume`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.imaging.header import read_header
from hilum.imaging.pixels import decode_slice
from hilum.imaging.series import DicomSeries
from hilum.imaging.volume import Labels
from hilum.node.spool import Spool
from hilum.reporting.concepts import SEGMENTS
from hilum.reporting.seg_reading import SegFile

type Parts = Mapping[int, tuple[str, int]]  # the kind of mask and the label, by segment number

OWN_PARTS: Parts = {number: (each.kind, int(each.part)) for number, each in enumerate(SEGMENTS, 1)}


class StoredResult:
    """The SEG is the record of the masks. Slices count from the feet, one for each image."""

    def __init__(self, spool: Spool, job: str, series_id: int, digests: Iterable[str]) -> None:
        self.seg = SegFile(spool.results / job / "seg.dcm")
        series = DicomSeries(read_header(spool.image(series_id, each)) for each in digests)
        self.stack = self.seg.own_stack(series.stacks)
        self.shape = (len(self.stack.slices), *self._hung(np.empty(self.stack.grid.shape[1:], bool)).shape)

    def hu(self, index: int) -> NDArray[np.int16]:
        return self._hung(decode_slice(self.stack.slices[index]))

    def labels(self, index: int, kind: str, seg: SegFile | None = None, parts: Parts = OWN_PARTS) -> Labels:
        """One slice of a mask, from this result's SEG or from another one of its images."""
        wanted = {number: label for number, (its_kind, label) in parts.items() if its_kind == kind}
        plane = np.zeros(self.stack.grid.shape[1:], np.uint8)
        for number, mask in (seg or self.seg).segments_on(self.stack, index, wanted):
            np.maximum(plane, mask * np.uint8(wanted[number]), out=plane)
        return self._hung(plane)

    def mask(self, kind: str, seg: SegFile | None = None, parts: Parts = OWN_PARTS) -> Labels:
        labels = np.empty(self.shape, np.uint8)
        for index in range(len(labels)):
            labels[index] = self.labels(index, kind, seg, parts)
        return labels

    def on_volume(self, labels: Labels) -> Labels:
        """Where the step changes along a series, its volume has more planes than it has images."""
        return labels[self.stack.slice_of_plane]

    def _hung(self, plane: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.stack.grid.to_lps(plane[None])[0])
