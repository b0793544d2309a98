"""Local binary patterns within slices: which points on a circle are at least as bright as its centre."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hilum.radiomics.devices import Array, Device
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Floats, Image, extent
from hilum.radiomics.scene import Response, Roi, Scene
from hilum.radiomics.settings import Settings


def patterns(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    device, count, reach = scene.device, settings.lbp_2d_samples, int(settings.lbp_2d_radius) + 1
    normal = settings.force_2d_dimension if len(scene.axes) == 3 else 0
    down, across = {0: (1, 2), 1: (0, 2), 2: (1, 0)}[normal]  # pyradiomics swaps the normal with z
    image = scene.surroundings((down, across), [reach] * 2, [reach] * 2, settings.padding or "zero")
    image, shape = image.swapaxes(0, normal), list(extent(scene.box))
    out = device.empty(shape, np.float64 if settings.lbp_2d_method == "var" else np.int32)
    planes = out.swapaxes(0, normal)

    angles, radius = 2 * np.pi * np.arange(count) / count, float(np.float32(settings.lbp_2d_radius))
    circle = np.round([-radius * np.sin(angles), radius * np.cos(angles)], 5).T
    rows = {y: _bilinear(scene.box[down], y, reach) for y, _ in circle}
    columns = {x: _bilinear(scene.box[across], x, reach) for _, x in circle}

    def job(slab: slice) -> None:
        part = device.cast(image[slab], np.float64)
        shifted = {x: device.along(part, 2, taps) for x, taps in columns.items()}
        samples = [device.along(shifted[x], 1, rows[y]) for y, x in circle]
        planes[slab] = _code(samples, part[:, reach:-reach, reach:-reach], settings.lbp_2d_method, device)

    device.in_slabs(job, planes.shape)
    response = scene.response(out)

    def values(roi: Roi) -> Image:
        """pyradiomics stores a volume's patterns in its pixel type, where large ones wrap around."""
        codes, dtype = response(roi), scene.image.dtype if len(scene.axes) == 3 else np.dtype(float)
        return (codes if dtype.kind == "f" else codes.astype(np.int64)).astype(dtype)

    yield "lbp-2D", values


def _bilinear(side: slice, offset: float, reach: int) -> Taps:
    """Shares are taken from the index in the whole image, whose rounding decides ties in scikit-image."""
    at: Floats = np.arange(side.start, side.stop) + offset
    share = at - np.floor(at)
    index = np.stack([np.floor(at), np.ceil(at)], axis=1).astype(np.intp) - side.start + reach
    return Taps(index, np.stack([1 - share, share], axis=1))


def _code(samples: list[Array], centre: Array, method: str, device: Device) -> Array:
    count = len(samples)
    if method == "var":
        total: Array = sum(samples)
        return (sum(sample * sample for sample in samples) - total * total / count) / count
    bits = [device.cast(sample >= centre, np.int8 if method == "uniform" else np.int64) for sample in samples]
    if method == "uniform":
        changes = sum((a ^ b for a, b in pairwise(bits)), bits[0] * 0)
        return device.xp.where(changes <= 2, sum(bits), count + 1)
    code = lowest = sum(bit << place for place, bit in enumerate(bits))
    for _ in range(count - 1 if method == "ror" else 0):
        code = code >> 1 | (code & 1) << (count - 1)
        lowest = device.xp.minimum(lowest, code)
    return lowest
