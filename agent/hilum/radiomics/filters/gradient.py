"""The length of the gradient, by central differences."""

from collections.abc import Iterator

import numpy as np

from hilum.radiomics.region import extent
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings


def magnitude(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    device, shape = scene.device, extent(scene.box)
    image = scene.surroundings((0, 1, 2), (1, 1, 1), (1, 1, 1), settings.padding or "nearest")
    out = device.empty(shape, np.float32)  # as in SimpleITK

    def job(slab: slice) -> None:
        part, total = device.cast(image[slab.start : slab.stop + 2], np.float64), 0
        for axis in reversed(scene.axes):
            lines = part.swapaxes(0, axis)[:, 1:-1, 1:-1]
            half = 0.5 / scene.spacing[axis] if settings.gradient_use_spacing else 0.5
            slope = (lines[2:] * half - lines[:-2] * half).swapaxes(0, axis)
            total = total + slope * slope
        out[slab] = device.xp.sqrt(total)

    device.in_slabs(job, shape)
    yield "gradient", scene.response(out)
