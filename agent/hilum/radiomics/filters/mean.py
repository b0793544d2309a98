"""IBSI's mean filter."""

from collections.abc import Iterator

import numpy as np

from hilum.radiomics.lines import Taps
from hilum.radiomics.region import extent
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings


def mean(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    axes, width, shape = scene.texture_axes(settings), settings.mean_width, extent(scene.box)
    reach = [width // 2] * len(axes)
    image = scene.surroundings(axes, reach, reach, settings.padding or "mirror")
    sums = [(axis, Taps.sliding(np.ones(width), np.arange(width), shape[axis])) for axis in reversed(axes)]
    # CUDA divides by a plain number through its reciprocal, which would move whole means across bin edges.
    count = scene.device.put(np.array([width ** len(axes)], np.float64))
    yield f"mean-{width}", scene.response(scene.device.apply(image, sums, finish=lambda s: s / count))
