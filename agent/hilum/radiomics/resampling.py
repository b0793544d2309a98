"""Resampling to cubic voxels, on pyradiomics' grid."""

from concurrent.futures import Executor

import numpy as np

from hilum.radiomics import spline
from hilum.radiomics.region import Floats, Image, Mask, Spacing, bounding_box

# A position halfway between two voxels takes the later one. Spacings such as 1.25 mm hit that often, and
# the last bit of a computed spacing must not decide it.
_TIE = 1e-9

# Beyond this a length is in the wrong unit, and an error is better than a worker killed for its memory.
_MAX_VOXELS = 2e9


def resample(
    image: Image, mask: Mask, spacing: Spacing, voxel_mm: float, pool: Executor
) -> tuple[Image, Mask, Spacing]:
    """The image by cubic B-spline and the mask by nearest neighbour, around the mask, and their spacing.

    The new grid shares the outer corner of the image's first voxel. An axis along which the mask is one
    voxel thick keeps its spacing.
    """
    box = bounding_box(mask)
    z, y, x = (voxel_mm if s.stop - s.start > 1 else mm for s, mm in zip(box, spacing, strict=True))
    if np.allclose(spacing, (z, y, x)):
        return image, mask, spacing

    steps = np.divide((z, y, x), spacing)
    voxels = np.prod(mask[box].shape / steps)
    if voxels > _MAX_VOXELS:
        raise ValueError(f"resampling from {spacing} to {voxel_mm} mm would make {voxels:.1e} voxels")
    positions = [_positions(s, step) for s, step in zip(box, steps, strict=True)]
    mask = mask[box]
    for axis, (at, s) in enumerate(zip(positions, box, strict=True)):
        mask = mask.take(_nearest(at).astype(np.intp) - s.start, axis)
    if not mask.any():
        raise ValueError(f"the mask is empty after resampling: it falls between voxels of {voxel_mm} mm")

    source = tuple(slice(max(s.start - spline.REACH, 0), s.stop + spline.REACH) for s in box)
    if image.dtype.kind == "f" and not np.isfinite(image[source]).all():
        raise ValueError("the image has NaN or infinite voxels near the mask, which resampling spreads")
    positions = [at - s.start for at, s in zip(positions, source, strict=True)]
    return spline.interpolate(image[source], positions, pool), mask, (z, y, x)


def _positions(extent: slice, step: float) -> Floats:
    """The centres of the new voxels that fall within an extent, as old indices."""
    positions = (np.arange(int(extent.start / step) - 1, int(extent.stop / step) + 1) + 0.5) * step - 0.5
    nearest = _nearest(positions)
    return np.asarray(positions[(extent.start <= nearest) & (nearest < extent.stop)])


def _nearest(positions: Floats) -> Floats:
    return np.floor(positions + 0.5 + _TIE)
