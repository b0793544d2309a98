"""Images and masks on a new grid."""

from functools import partial
from typing import Any

import numpy as np

from hilum.radiomics import itk, spline
from hilum.radiomics.devices import Array, Device
from hilum.radiomics.grids import Grid
from hilum.radiomics.lines import Operator, Taps
from hilum.radiomics.normalisation import Normalise
from hilum.radiomics.region import Box, Floats, Image, Mask, grown
from hilum.radiomics.scan import Scan, finite
from hilum.radiomics.settings import Settings

# A position halfway between two voxels takes the later one. Spacings such as 1.25 mm hit that often, and
# the last bit of a computed spacing must not decide it.
_TIE = 1e-9
# The spline of a flat image is flat only to rounding, and truncation must not make that a whole unit.
_ROUNDING = 1e-9


def resample_image(
    scan: Scan, normalise: Normalise, grid: Grid, window: Box, settings: Settings, device: Device
) -> Image:
    """Integers stay integers. Under pyradiomics' convention, what falls outside the image is zero."""
    cubic, ibsi = settings.interpolator == "sitkBSpline", settings.convention == "ibsi"
    if scan.frame != scan.mask_frame or not (cubic or settings.interpolator == "sitkLinear"):
        frame, image = (
            scan.frame or itk.Frame(scan.spacing[::-1]),
            finite(normalise(scan.voxels), "resampling"),
        )
        target, rounded = (scan.mask_frame or frame).resampled(grid, window), ibsi and image.dtype.kind != "f"
        done = itk.resample(
            image.astype(float) if rounded else image, frame, target, window, settings.interpolator
        )
        return _whole(np.iinfo(image.dtype), True, np, done).astype(image.dtype) if rounded else done

    positions = [ruler.positions(side) for ruler, side in zip(grid, window, strict=True)]
    source = _source(positions, spline.REACH if cubic else 1, scan.voxels.shape)
    image = finite(normalise(scan.voxels[source]), "resampling")
    operators: list[Operator] = []
    for at, side, size in zip(positions, source, scan.voxels.shape, strict=True):
        taps = (spline.taps_at if cubic else _linear_taps)(at - side.start, side.stop - side.start)
        if not ibsi:
            taps.weights[_nearest(at) >= size] = 0
        operators.append(spline.Spline(taps) if cubic else taps)
    finish = None if image.dtype.kind == "f" else partial(_whole, np.iinfo(image.dtype), ibsi, device.xp)
    done = device.apply(
        device.put(image), [(axis, operators[axis]) for axis in (1, 2, 0)], image.dtype, finish
    )
    return device.get(done).astype(image.dtype, copy=False)


def resample_mask(
    scan: Scan, mask: Mask, box: Box, grid: Grid, window: Box, settings: Settings, device: Device
) -> Mask:
    """By nearest neighbour or, for IBSI, linearly and cut at one half. `box` bounds the mask."""
    positions = [ruler.positions(side) for ruler, side in zip(grid, window, strict=True)]
    if settings.convention == "ibsi":
        source = grown(box, 1, mask.shape)
        taps = [_linear_taps(at - s.start, s.stop - s.start) for at, s in zip(positions, source, strict=True)]
        return device.get(device.apply(device.put(mask[source]), list(enumerate(taps)), bool, _over_half))
    if scan.mask_frame and any((np.abs(at % 1 - 0.5) < _TIE).any() for at in positions):
        # In pyradiomics, rounding errors that depend on the image's place in space break the ties.
        target = scan.mask_frame.resampled(grid, window)
        return itk.resample(mask, scan.mask_frame, target, window, "sitkNearestNeighbor").view(bool)
    part = np.pad(mask[box], 1)
    for axis in (2, 1, 0):
        part = part.take(_nearest(positions[axis]) - box[axis].start + 1, axis, mode="clip")
    return part


def _source(positions: list[Floats], reach: int, shape: tuple[int, ...]) -> Box:
    return grown(tuple(slice(int(at[0]), int(at[-1]) + 1) for at in positions), reach + 1, shape)


def _linear_taps(positions: Floats, size: int) -> Taps:
    before, share = np.divmod(positions, 1)
    index = (before.astype(np.intp)[:, None] + (0, 1)).clip(0, size - 1)
    return Taps(index, np.stack([1 - share, share], axis=1))


def _nearest(positions: Floats) -> Image:
    return np.floor(positions + 0.5 + _TIE).astype(np.intp)


def _over_half(shares: Array) -> Array:
    return shares >= 0.5 - _TIE


def _whole(limits: np.iinfo[np.integer], rounded: bool, xp: Any, values: Array) -> Array:
    """Ready for the cast, which truncates as ITK does."""
    values += xp.sign(values) * (_ROUNDING + 0.5 * rounded)
    return xp.clip(values, float(limits.min), float(limits.max), out=values)
