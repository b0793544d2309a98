"""The dominant direction of the gradients in a square window around each voxel.

That is the first right singular vector of the window's gradients, and so the first eigenvector of the sum of
their outer products. Sums over a window come apart by axes, and a 3 × 3 eigenproblem has a closed form.
"""

from typing import Any

import numpy as np

from hilum.radiomics.devices import Array, Device
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Box, Floats, Image, extent, grown, within
from hilum.radiomics.scan import finite


def dominant_angles(image: Image, box: Box, radius: int, in_3d: bool, device: Device) -> Floats:
    """Theta, from x towards y within each slice, and phi, towards z, for the voxels of `box`.

    Both lie between −π/2 and π/2. Windows end at the image's border.
    """
    windows = grown(box, (0, radius, radius), image.shape)
    source = grown(windows, 1, image.shape)
    voxels, local = device.put(finite(image[source], "CoLlAGe")), within(windows, source)
    sums = [
        _window_sums(side, size, radius)
        for side, size in zip(within(box, windows), extent(windows), strict=True)
    ]
    out = device.empty((2, *extent(box)), np.float64)

    def job(slab: slice) -> None:
        here = (slice(local[0].start + slab.start, local[0].start + slab.stop), *local[1:])
        z, y, x = (_slope(voxels, here, axis, device) for axis in range(3))
        if not in_3d:
            z = z * 0
        products = x * x, y * y, z * z, x * y, x * z, y * z
        tensor = [device.along(device.along(each, 1, sums[1]), 2, sums[2]) for each in products]
        out[0, slab], out[1, slab] = _angles(device.xp, *_first_eigenvector(device.xp, *tensor))

    device.in_slabs(job, extent(box))
    return device.get(out)


def _slope(voxels: Array, box: Box, axis: int, device: Device) -> Array:
    """Central differences, and one-sided ones at the border."""
    index = (np.arange(box[axis].start, box[axis].stop)[:, None] + (-1, 1)).clip(0, voxels.shape[axis] - 1)
    first, last = index.min(), index.max()
    part = voxels[(*box[:axis], slice(first, last + 1), *box[axis + 1 :])]
    return device.along(part, axis, Taps(index - first, (-1, 1) / np.maximum(np.diff(index), 1)))


def _window_sums(side: slice, size: int, radius: int) -> Taps:
    index = np.arange(side.start, side.stop)[:, None] + np.arange(-radius, radius + 1)
    return Taps(index.clip(0, size - 1), ((index >= 0) & (index < size)).astype(float))


def _first_eigenvector(
    xp: Any, xx: Array, yy: Array, zz: Array, xy: Array, xz: Array, yz: Array
) -> list[Array]:
    """As (x, y, z), of any length and sign. It is zero where no direction dominates."""
    third = (xx + yy + zz) / 3
    a, b, c = xx - third, yy - third, zz - third
    spread = xp.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    cosine = determinant / (2 * spread * spread * spread + (spread == 0))
    largest = 2 * spread * xp.cos(xp.arccos(xp.clip(cosine, -1, 1)) / 3)
    # Less that eigenvalue, the matrix has an adjugate whose columns are all multiples of the eigenvector.
    a, b, c = a - largest, b - largest, c - largest
    aa, bb, cc = b * c - yz * yz, a * c - xz * xz, a * b - xy * xy
    ab, ac, bc = xz * yz - xy * c, xy * yz - xz * b, xy * xz - a * yz
    first, second = (aa >= bb) & (aa >= cc), bb >= cc
    return [
        xp.where(first, p, xp.where(second, q, r)) for p, q, r in ((aa, ab, ac), (ab, bb, bc), (ac, bc, cc))
    ]


def _angles(xp: Any, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
    """A direction has no sign, so it is turned to point towards +x or, at right angles to that, +y or +z."""
    sign = xp.sign(xp.where(x != 0, x, xp.where(y != 0, y, z)))
    return xp.arctan2(sign * y, xp.abs(x)), xp.arctan2(sign * z, xp.sqrt(x * x + y * y))
