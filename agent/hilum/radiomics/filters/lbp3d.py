"""Local binary patterns on a sphere, as the strength of each degree of their spherical harmonics."""

import logging
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from hilum.radiomics import spline
from hilum.radiomics.devices import Array, Device
from hilum.radiomics.filters.sphere import harmonics, icosphere
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Box, Floats, Mask, bounding_box, extent, grown
from hilum.radiomics.scan import finite
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings

log = logging.getLogger(__name__)

_KURTOSIS_WHEN_FLAT = -3.0
_ROUNDING = 1e-13


def patterns(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    if len(scene.axes) < 3:
        log.warning("LBP3D is left out, as in pyradiomics: the image has two dimensions.")
        return
    device, points = scene.device, icosphere(settings.lbp_3d_subdivision)
    points = points[np.lexsort(points.T[[1, 2, 0]])]  # so that neighbours share their passes along z and x
    sampler = _Sampler(scene, points * settings.lbp_3d_radius)
    degrees = [harmonics(points, degree) for degree in range(1, settings.lbp_3d_levels)]
    by_count = device.put(_degree_zero(len(points)))
    wanted = scene.union
    starts = np.concatenate([[0], np.count_nonzero(wanted, axis=(1, 2)).cumsum()])
    maps = np.empty((len(degrees) + 2, starts[-1]))

    def job(slab: slice) -> None:
        first, last = starts[slab.start], starts[slab.stop]
        if first == last:
            return
        z, y, x = bounding_box(wanted[slab])
        box = slice(slab.start + z.start, slab.start + z.stop), y, x
        samples, centres = sampler.sample(box, wanted[box])
        bright = samples >= centres - sampler.tie
        bits = device.cast(bright, np.float64)
        values = [by_count[bright.sum(0)], *(_strength(bits, basis, device) for basis in degrees)]
        maps[:, first:last] = device.get(device.xp.stack([*values, _kurtosis(samples, sampler.tie, device)]))

    device.in_slabs(job, wanted.shape)
    for name, values in zip([*(f"m{n + 1}" for n in range(settings.lbp_3d_levels)), "k"], maps, strict=True):
        yield f"lbp-3D-{name}", scene.sparse_response(values)


class _Sampler:
    """The cubic spline at fixed offsets from each voxel: zero outside the image, and whole if that is."""

    def __init__(self, scene: Scene, offsets: Floats) -> None:
        device = scene.device
        self.scene, self.offsets = scene, offsets
        self.source = grown(scene.box, spline.REACH + int(offsets.max()) + 2, scene.image.shape)
        fits = [(a, spline.Spline(Taps.sliding([1], [0], extent(self.source)[a]))) for a in (1, 2, 0)]
        self.coefficients = device.apply(device.put(scene.image[self.source]), fits)
        near = finite(scene.image[self.source], "LBP3D")
        # Rounding errors must not decide whether a flat patch is as bright as itself.
        self.tie = _ROUNDING * max(abs(float(near.min())), abs(float(near.max())))
        self.taps = [{shift: self._taps(axis, shift) for shift in set(offsets[:, axis])} for axis in range(3)]

    def _taps(self, axis: int, shift: float) -> Taps:
        side, source = self.scene.box[axis], self.source[axis]
        at = np.arange(side.start, side.stop) + shift
        taps = spline.taps_at(at - source.start, source.stop - source.start)
        taps.weights[(at < 0) | (at > self.scene.image.shape[axis] - 1)] = 0
        return taps

    def sample(self, box: Box, inside: Mask) -> tuple[Array, Array]:
        """Indexed (offset, voxel), and the voxels' own values. `box` is within the scene's."""
        device, image = self.scene.device, self.scene.image
        index = [
            np.concatenate([t.index[s] for t in taps.values()])
            for taps, s in zip(self.taps, box, strict=True)
        ]
        near = tuple(slice(each.min(), each.max() + 1) for each in index)

        def along(array: Array, axis: int, shift: float) -> Array:
            taps, side = self.taps[axis][shift], box[axis]
            return device.along(array, axis, Taps(taps.index[side] - near[axis].start, taps.weights[side]))

        samples, mask = (
            device.empty((len(self.offsets), int(np.count_nonzero(inside))), np.float64),
            device.put(inside),
        )
        part, rows = self.coefficients[near] + 0, iter(samples)
        for z, level in groupby(self.offsets, lambda offset: offset[0]):
            planes = along(part, 0, z)
            for x, line in groupby(level, lambda offset: offset[2]):
                lines = along(planes, 2, x)
                for _, y, _ in line:
                    next(rows)[:] = along(lines, 1, y)[mask]
        if image.dtype.kind == "f":
            samples = device.cast(device.cast(samples, image.dtype), np.float64)
        else:
            limits = np.iinfo(image.dtype)
            device.xp.clip(
                device.xp.round(samples, out=samples), float(limits.min), float(limits.max), out=samples
            )
        return samples, device.put(image[self.scene.box][box][inside].astype(np.float64))


def _degree_zero(points: int) -> Floats:
    """By the number of bright points. These fall on bin edges, so the sums run in pyradiomics' order."""
    harmonic = np.sqrt(1 / (4 * np.pi))
    projections = np.cumsum([0, *[harmonic] * points])
    return np.asarray(np.sqrt(sum([(projections * harmonic) ** 2] * points)))


def _strength(bits: Array, basis: Array, device: Device) -> Array:
    """Project each pattern on one degree's harmonics, and take the real part of the root of its squares."""
    # Not by matrix products, whose threads would fight with ours, and whose sums differ between devices.
    parts = np.concatenate([basis.real.T, basis.imag.T])
    sums = device.along(bits[:, :, None], 0, Taps(np.tile(np.arange(len(basis)), (len(parts), 1)), parts))
    projection = sums[: len(parts) // 2, :, 0] + 1j * sums[len(parts) // 2 :, :, 0]
    gram = np.einsum("pm,pn->mn", basis, basis).tolist()
    squares = sum(
        c * sum(g * d for g, d in zip(row, projection, strict=True))
        for c, row in zip(projection, gram, strict=True)
    )
    return device.xp.round(device.xp.sqrt(squares).real, decimals=10)  # so that mirrored patterns tie


def _kurtosis(samples: Array, tie: float, device: Device) -> Array:
    """Excess kurtosis. Overwrites the samples."""
    samples -= samples.mean(0)
    samples *= samples
    second = samples.mean(0)
    samples *= samples
    flat = second <= tie**2
    return device.xp.where(flat, _KURTOSIS_WHEN_FLAT, samples.mean(0) / (second * second + flat) - 3)
