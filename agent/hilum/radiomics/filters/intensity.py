"""Functions of each voxel's own value, scaled to keep the image's greatest magnitude.

They touch only a region's voxels, once, which costs less than a trip to a GPU.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hilum.radiomics.region import Floats
from hilum.radiomics.scan import finite
from hilum.radiomics.scene import Response, Roi, Scene
from hilum.radiomics.settings import Settings

Images = Iterator[tuple[str, Response]]


def original(scene: Scene, _: Settings) -> Images:
    yield "original", lambda roi: roi.region.values(scene.image)


def square(scene: Scene, _: Settings) -> Images:
    yield "square", _mapped(scene, lambda x, peak: np.square(x * (1 / np.sqrt(peak))))


def square_root(scene: Scene, _: Settings) -> Images:
    yield "squareroot", _mapped(scene, lambda x, peak: np.copysign(np.sqrt(np.abs(x) * peak), x))


def logarithm(scene: Scene, _: Settings) -> Images:
    yield (
        "logarithm",
        _mapped(scene, lambda x, peak: np.copysign(np.log(np.abs(x) + 1), x) * (peak / np.log(peak + 1))),
    )


def exponential(scene: Scene, _: Settings) -> Images:
    yield "exponential", _mapped(scene, lambda x, peak: np.exp(x * (np.log(peak) / peak)))


def _mapped(scene: Scene, function: Callable[[Floats, float], Floats]) -> Response:
    def values(roi: Roi) -> Floats:
        around = finite(scene.image[roi.window], "scaling to the greatest value")
        peak = max(abs(float(around.min())), abs(float(around.max()))) or 1.0
        return function(roi.region.values(scene.image).astype(np.float64), peak)

    return values
