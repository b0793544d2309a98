"""Resampling by SimpleITK, for what does not come apart by axes, and where its rounding decides."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hilum.radiomics.grids import Grid
from hilum.radiomics.region import Box, Image, Spacing, extent


@dataclass(frozen=True)
class Frame:
    """Where an image lies in space, in ITK's (x, y, z) order. A 2D image has two axes."""

    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    @classmethod
    def of(cls, image: Any) -> Self:
        return cls(image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    @property
    def array_spacing(self) -> Spacing:
        z, y, x = (1.0, *self.spacing[::-1])[-3:]
        return z, y, x

    def image(self, array: Image) -> Any:
        import SimpleITK

        voxels = array.view(np.uint8) if array.dtype == bool else array
        image = SimpleITK.GetImageFromArray(
            voxels.reshape(voxels.shape[-len(self.spacing) :]), isVector=False
        )
        image.SetSpacing(self.spacing)
        image.SetOrigin(self.origin)
        image.SetDirection(self.direction)
        return image

    def point(self, index: list[float]) -> tuple[float, ...]:
        axes = np.reshape(self.direction, (len(index), -1)) * self.spacing
        return tuple(((axes * index).sum(axis=1) + self.origin).tolist())

    def cropped(self, window: Box) -> Frame:
        first = [float(side.start) for side in window[::-1][: len(self.spacing)]]
        return Frame(self.spacing, self.point(first), self.direction)

    def resampled(self, grid: Grid, window: Box) -> Frame:
        """The frame of a window on a new grid. The arithmetic is pyradiomics', to the last bit."""
        rulers = list(zip(grid[::-1], window[::-1], self.spacing, strict=False))
        first = [
            0.5 * (r.mm - old) / old + side.start / r.ratio
            if r.step == r.mm / old and not r.shift
            else r.positions(side)[0]
            for r, side, old in rulers
        ]
        spacing = tuple(r.mm if r.step == r.mm / old else r.step * old for r, _, old in rulers)
        return Frame(spacing, self.point(first), self.direction)


def resample(array: Image, source: Frame, target: Frame, window: Box, interpolator: str) -> Image:
    import SimpleITK

    size = extent(window)[::-1][: len(target.spacing)]
    done = SimpleITK.Resample(
        source.image(array),
        size,
        SimpleITK.Transform(len(size), SimpleITK.sitkIdentity),
        getattr(SimpleITK, interpolator),
        target.origin,
        target.spacing,
        target.direction,
    )
    return np.asarray(SimpleITK.GetArrayFromImage(done)).reshape(extent(window))
