"""The Laplacian of a Gaussian: for each axis, the second derivative along it, smoothed along the others."""

import logging
import math
from collections.abc import Iterator

import numpy as np

from hilum.radiomics.devices import Array, Pass
from hilum.radiomics.filters import deriche
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import Axes, extent, grown, within
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings

log = logging.getLogger(__name__)

_IBSI_REACH = 4


def of_gaussian(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    if not settings.sigma:
        log.warning("LoG gives no features, as in pyradiomics: it has no sigma.")
    for sigma in settings.sigma:
        name = f"log-sigma-{sigma}-mm".replace(".", "-")
        if settings.convention == "ibsi":
            axes = scene.texture_axes(settings)
            yield (
                f"{name}-{len(axes)}D",
                scene.response(_sampled(scene, sigma, axes, settings.padding or "mirror")),
            )
        elif settings.padding not in (None, "nearest"):
            raise ValueError(f"LoG takes {settings.padding} padding only with the convention ibsi")
        elif all(scene.image.shape[a] >= max(4, math.ceil(sigma / scene.spacing[a]) + 1) for a in scene.axes):
            yield f"{name}-3D", scene.response(_recursive(scene, sigma))
        else:
            log.warning("LoG with sigma %s is left out, as in pyradiomics: the image is too small.", sigma)


def _recursive(scene: Scene, sigma: float) -> Array:
    """ITK's, times sigma squared. It rounds to single precision at each step, so the order matters."""
    device, widths = scene.device, [sigma / mm for mm in scene.spacing]
    source = grown(scene.box, [math.ceil(deriche.REACH * width) for width in widths], scene.image.shape)
    image, kept = device.put(scene.image[source]), within(scene.box, source)
    total = device.empty(extent(scene.box), np.float32)
    total[:] = 0
    for axis in reversed(scene.axes):
        passes: list[Pass] = [(axis, deriche.second_derivative(widths[axis], sigma**2, kept[axis]))]
        passes += [(a, deriche.smoothing(widths[a], kept[a])) for a in reversed(scene.axes) if a != axis]
        term = device.apply(image, passes, np.float32, between=np.float32)

        def add(slab: slice, term: Array = term, mm: float = scene.spacing[axis]) -> None:
            total[slab] = total[slab] + device.cast(term[slab], np.float64) * (1 / mm**2)

        device.in_slabs(add, total.shape)
    return total


def _sampled(scene: Scene, sigma: float, axes: Axes, padding: str) -> Array:
    """IBSI's: the formula itself, in voxel units, cut off at four sigmas."""
    widths = {axis: sigma / scene.spacing[axis] for axis in axes}
    reach = [int(_IBSI_REACH * width + 0.5) for width in widths.values()]
    image, shape = scene.surroundings(axes, reach, reach, padding), extent(scene.box)

    def taps(axis: int, curved: bool) -> Taps:
        width, most = widths[axis], reach[axes.index(axis)]
        x = np.arange(-most, most + 1) / width
        weights = np.exp(-(x**2) / 2) / (math.sqrt(2 * math.pi) * width)
        return Taps.sliding(
            weights * ((x**2 - 1) / width**2 if curved else 1), np.arange(len(x)), shape[axis]
        )

    return sum(scene.device.apply(image, [(a, taps(a, a == axis)) for a in reversed(axes)]) for axis in axes)
