"""The image's cubic spline at fixed offsets from each voxel, as SciPy's `map_coordinates` gives it."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from hilum.radiomics import spline
from hilum.radiomics.devices import Array
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Box, Floats, Mask, extent, grown
from hilum.radiomics.scan import finite
from hilum.radiomics.scene import Scene

_ROUNDING = 1e-13


class Sampler:
    """Offsets that follow each other share their pass along z, and then along x, where those are equal.

    Samples are zero outside the image, and rounded to its pixel type. Differences below `tie` are rounding
    errors.
    """

    def __init__(self, scene: Scene, offsets: Floats) -> None:
        self.scene, self.offsets = scene, offsets
        self.source = grown(scene.box, spline.REACH + int(offsets.max()) + 2, scene.image.shape)
        near = finite(scene.image[self.source], "LBP3D")
        self.tie = _ROUNDING * max(abs(float(near.min())), abs(float(near.max())))
        fits = [(a, spline.Spline(Taps.sliding([1], [0], extent(self.source)[a]))) for a in (1, 2, 0)]
        self.coefficients = scene.device.apply(scene.device.put(near), fits)
        self.taps = [{shift: self._taps(axis, shift) for shift in set(offsets[:, axis])} for axis in range(3)]

    def batches(self, box: Box, inside: Mask) -> Iterator[tuple[Array, Array]]:
        """Samples indexed (offset, voxel) and the voxels' own values, as many at a time as suit the device.

        `box` is within the scene's.
        """
        device, dtype = self.scene.device, self.scene.image.dtype
        centres = device.put(self.scene.image[self.scene.box][box][inside].astype(np.float64))
        samples, size = self._sample(box, inside), device.slab_voxels // 16
        for start in range(0, len(centres), size):
            batch = samples[:, start : start + size]
            if dtype.kind == "f":
                batch = device.cast(device.cast(batch, dtype), np.float64)
            else:
                batch, limits = device.xp.round(batch), np.iinfo(dtype)
                device.xp.clip(batch, float(limits.min), float(limits.max), out=batch)
            yield batch, centres[start : start + size]

    def _taps(self, axis: int, shift: float) -> Taps:
        side, source = self.scene.box[axis], self.source[axis]
        at = np.arange(side.start, side.stop) + shift
        taps = spline.taps_at(at - source.start, source.stop - source.start)
        taps.weights[(at < 0) | (at > self.scene.image.shape[axis] - 1)] = 0
        return taps

    def _sample(self, box: Box, inside: Mask) -> Array:
        device = self.scene.device
        read = [
            [each.index[side] for each in taps.values()] for taps, side in zip(self.taps, box, strict=True)
        ]
        near = tuple(slice(np.min(index), np.max(index) + 1) for index in read)

        def along(array: Array, axis: int, shift: float) -> Array:
            taps, side = self.taps[axis][shift], box[axis]
            return device.along(array, axis, Taps(taps.index[side] - near[axis].start, taps.weights[side]))

        samples = device.empty((len(self.offsets), int(np.count_nonzero(inside))), np.float64)
        part = self.coefficients[near] + 0  # contiguous once, rather than in every pass
        rows, mask = iter(samples), device.put(inside)
        for z, level in groupby(self.offsets, lambda offset: offset[0]):
            planes = along(part, 0, z)
            for x, line in groupby(level, lambda offset: offset[2]):
                lines = along(planes, 2, x)
                for _, y, _ in line:
                    next(rows)[:] = along(lines, 1, y)[mask]
        return samples
