"""An image as it was given, with what is known of its place in space."""

from dataclasses import dataclass

import numpy as np

from hilum.radiomics.checks import is_length
from hilum.radiomics.itk import Frame
from hilum.radiomics.region import Axes, Image, Mask, Spacing


@dataclass(frozen=True, eq=False)
class Scan:
    """`voxels` is (z, y, x), with one slice for a 2D image, whose `axes` are then (1, 2).

    `spacing` is that of the masks. They lie on the image's grid, unless the two frames differ.
    """

    voxels: Image
    spacing: Spacing
    axes: Axes
    frame: Frame | None = None
    mask_frame: Frame | None = None


def scan_of(image: Image, spacing: tuple[float, ...]) -> Scan:
    if image.ndim not in (2, 3):
        raise ValueError(f"the image must have two or three dimensions, not {image.ndim}")
    if image.dtype.kind not in "iu" and image.dtype.type not in (np.float32, np.float64):
        raise ValueError(f"the image must hold integers, float32 or float64, not {image.dtype}")
    if len(spacing) != image.ndim or not all(map(is_length, spacing)):
        raise ValueError(f"the spacing must be {image.ndim} positive numbers, not {spacing}")
    z, y, x = map(float, (1, *spacing)[-3:])
    voxels = in_3d(image.astype(image.dtype.newbyteorder("="), copy=False))
    return Scan(voxels, (z, y, x), (0, 1, 2)[-image.ndim :])


def mask_of(mask: Mask, image: Image) -> Mask:
    if mask.shape != image.shape:
        raise ValueError(f"the mask's shape {mask.shape} differs from the image's {image.shape}")
    if mask.dtype != np.bool_:
        raise ValueError(f"the mask must be boolean, not {mask.dtype}: choose a label, as in `labels == 1`")
    return in_3d(mask)


def finite(part: Image, spreader: str) -> Image:
    """The part of an image that some step reads, if that step can use it."""
    if part.dtype.kind == "f" and not np.isfinite(part).all():
        raise ValueError(f"the image has NaN or infinite voxels near the mask, which {spreader} spreads")
    return part


def in_3d(array: Image) -> Image:
    return array if array.ndim == 3 else array[None]
