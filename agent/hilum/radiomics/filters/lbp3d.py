"""Local binary patterns on a sphere, as the strength of each degree of their spherical harmonics."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from hilum.radiomics.devices import Array, Device
from hilum.radiomics.filters.sampling import Sampler
from hilum.radiomics.filters.sphere import harmonics, icosphere
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Floats, bounding_box
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings

log = logging.getLogger(__name__)

_KURTOSIS_WHEN_FLAT = -3.0


def patterns(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    if len(scene.axes) < 3:
        log.warning("LBP3D is left out, as in pyradiomics: the image has two dimensions.")
        return
    device, points = scene.device, icosphere(settings.lbp_3d_subdivision)
    points = points[np.lexsort(points.T[[1, 2, 0]])]
    sampler = Sampler(scene, points * settings.lbp_3d_radius)
    strengths = [_strength(harmonics(points, n), device) for n in range(1, settings.lbp_3d_levels)]
    by_count = device.put(_degree_zero(len(points)))
    wanted = scene.union
    starts = np.concatenate([[0], np.count_nonzero(wanted, axis=(1, 2)).cumsum()])
    maps = np.empty((settings.lbp_3d_levels + 1, starts[-1]))

    def job(slab: slice) -> None:
        first, last = starts[slab.start], starts[slab.stop]
        if first == last:
            return
        z, y, x = bounding_box(wanted[slab])
        box = slice(slab.start + z.start, slab.start + z.stop), y, x
        done = []
        for samples, centres in sampler.batches(box, wanted[box]):
            bits = device.cast(samples >= centres - sampler.tie, np.float64)
            values = [by_count[device.cast(bits.sum(0), np.int64)], *(each(bits) for each in strengths)]
            done.append(device.get(device.xp.stack([*values, _kurtosis(samples, sampler.tie, device)])))
        np.concatenate(done, axis=1, out=maps[:, first:last])

    device.in_slabs(job, wanted.shape)
    for name, values in zip([*(f"m{n + 1}" for n in range(settings.lbp_3d_levels)), "k"], maps, strict=True):
        yield f"lbp-3D-{name}", scene.sparse_response(values)


def _degree_zero(points: int) -> Floats:
    """By the number of bright points. These fall on bin edges, so the sums run in pyradiomics' order."""
    harmonic = np.sqrt(1 / (4 * np.pi))
    projections = np.cumsum([0, *[harmonic] * points])
    return np.asarray(np.sqrt(sum([(projections * harmonic) ** 2] * points)))


def _strength(basis: Array, device: Device) -> Callable[[Array], Array]:
    """Projects each pattern on one degree's harmonics, and takes the real part of the root of its squares."""
    # Not by matrix products, whose threads would fight with ours, and whose sums differ between devices.
    points, orders = basis.shape
    project = Taps(
        np.tile(np.arange(points), (2 * orders, 1)), np.concatenate([basis.real.T, basis.imag.T]).copy()
    )
    gram = device.put(np.einsum("pm,pn->mn", basis, basis)[:, :, None])

    def strength(bits: Array) -> Array:
        sums = device.along(bits[:, :, None], 0, project)[:, :, 0]
        projection = sums[:orders] + 1j * sums[orders:]
        squares = (projection * (gram * projection).sum(1)).sum(0)
        return device.xp.round(device.xp.sqrt(squares).real, decimals=10)  # so that mirrored patterns tie

    return strength


def _kurtosis(samples: Array, tie: float, device: Device) -> Array:
    """Excess kurtosis. Overwrites the samples."""
    samples -= samples.mean(0)
    samples *= samples
    second = samples.mean(0)
    samples *= samples
    flat = second <= tie**2
    return device.xp.where(flat, _KURTOSIS_WHEN_FLAT, samples.mean(0) / (second * second + flat) - 3)
