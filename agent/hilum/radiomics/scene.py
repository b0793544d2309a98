"""A prepared image with its regions: what filters work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hilum.radiomics.devices import Array, Device
from hilum.radiomics.grids import Grid
from hilum.radiomics.region import Axes, Box, Image, Mask, Region, Spacing, extent, joint, within
from hilum.radiomics.scan import finite
from hilum.radiomics.settings import Settings


@dataclass(frozen=True, eq=False)
class Roi:
    """One mask: as `drawn`, the `form` that shape describes, and the `region` left by resegmentation.

    `window` is the part of the image that pyradiomics would keep for this mask alone.
    """

    name: str
    window: Box
    drawn: Region
    form: Region
    region: Region


# The values of a filtered image within a region, in an array of their own.
Response = Callable[[Roi], Image]


@dataclass(frozen=True, eq=False)
class Scene:
    """`image` is the part `window` of the new `grid` or, without one, of the image as given."""

    image: Image
    spacing: Spacing
    axes: Axes
    rois: list[Roi]
    device: Device
    grid: Grid | None
    window: Box

    @cached_property
    def box(self) -> Box:
        """Where filters are needed."""
        return joint(roi.region.box for roi in self.rois)

    @cached_property
    def union(self) -> Mask:
        """The voxels of `box` that lie in any region."""
        union = np.zeros(extent(self.box), bool)
        for roi in self.rois:
            union[within(roi.region.box, self.box)] |= roi.region.inside
        return union

    def texture_axes(self, settings: Settings) -> Axes:
        forced = self.axes[settings.force_2d_dimension :][:1] if settings.force_2d else ()
        return tuple(axis for axis in self.axes if axis not in forced)

    def surroundings(
        self, axes: Axes, before: Sequence[int], after: Sequence[int], padding: str, even: bool = False
    ) -> Array:
        """`box` on the device, grown along `axes` by so many voxels each, and padded past the image.

        With `even`, an odd axis first gains a copy of its first voxel, as in pyradiomics' wavelets.
        """
        wanted = [np.arange(side.start, side.stop) for side in self.box]
        for axis, first, last in zip(axes, before, after, strict=True):
            wanted[axis] = np.arange(self.box[axis].start - first, self.box[axis].stop + last)
        index = [_padded(at, size, padding, even) for at, size in zip(wanted, self.image.shape, strict=True)]
        part = self.image[tuple(slice(at.min(), at.max() + 1) for at in index)]
        for axis, at in enumerate(index):
            if not np.array_equal(at, wanted[axis]):
                part = part.take(at - at.min(), axis)
                if padding == "zero":
                    part.swapaxes(0, axis)[at != wanted[axis]] = 0
        return self.device.put(finite(part, "a filter"))

    def response(self, array: Array) -> Response:
        """From a filtered image that covers `box`."""

        def values(roi: Roi) -> Image:
            return self.device.get(
                array[within(roi.region.box, self.box)][self.device.put(roi.region.inside)]
            )

        return values

    def sparse_response(self, values: Image) -> Response:
        """From the values of the voxels in `union`."""

        def chosen(roi: Roi) -> Image:
            if roi.region.voxel_count == len(values):
                return values.copy()
            inside = np.zeros_like(self.union)
            inside[within(roi.region.box, self.box)] = roi.region.inside
            return np.asarray(values[inside[self.union]])

        return chosen


def _padded(index: Image, size: int, padding: str, even: bool) -> Image:
    if padding == "periodic":
        return np.asarray(index % (size + even * size % 2) % size)
    if padding == "mirror":
        return np.asarray(np.minimum(index % (2 * size), (-1 - index) % (2 * size)))
    return index.clip(0, size - 1)
