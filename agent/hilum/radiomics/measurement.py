"""The features of every region in a scene."""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from hilum.radiomics import firstorder, glcm, glrlm, glszm, neighbourhood, shape, shape2d
from hilum.radiomics.collage import maps as collage
from hilum.radiomics.discretisation import Discretised, discretise
from hilum.radiomics.distributions import Features
from hilum.radiomics.filters import FILTERS
from hilum.radiomics.region import Axes, Image, Region, extent
from hilum.radiomics.scene import Scene
from hilum.radiomics.settings import Settings

log = logging.getLogger(__name__)

Values = dict[str, float]
# Waits for tasks that are under way, and returns their values.
Pending = Callable[[], Values]

# The next filter runs while so many images are being measured. More would only hold memory.
_IMAGES_IN_FLIGHT = 2


def measure(scene: Scene, settings: Settings) -> dict[str, Values]:
    """By region, with pyradiomics' names and in its order."""
    pool, results = scene.device.pool, {roi.name: Values() for roi in scene.rois}
    queue = deque((roi.name, _shape(scene, roi.form, settings, pool)) for roi in scene.rois)

    def collect(keep: int) -> None:
        while len(queue) > keep:
            name, pending = queue.popleft()
            results[name] |= pending()

    if any(group not in ("shape", "shape2D", "collage") for group, _ in settings.features):
        for kind, chosen in settings.per_image_type():
            axes = scene.texture_axes(chosen)
            for image, response in FILTERS[kind](scene, chosen):
                for roi in scene.rois:
                    queue.append(
                        (roi.name, _intensities(image, response(roi), roi.region, axes, chosen, pool))
                    )
                    collect(_IMAGES_IN_FLIGHT)
    collect(0)
    if settings.wanted("collage"):
        for roi, values in collage.features(scene, settings):
            results[roi.name] |= _named("original", {"collage": values}, settings)
    return results


def _shape(scene: Scene, form: Region, settings: Settings, pool: Executor) -> Pending:
    tasks, plane = {}, scene.texture_axes(settings) if len(scene.axes) == 3 else scene.axes
    if settings.wanted("shape"):
        if len(scene.axes) == 3:
            tasks["shape"] = pool.submit(shape.features, form, settings.convention, pool)
        else:
            log.warning("shape is left out, as in pyradiomics: a 2D image takes shape2D.")
    if settings.wanted("shape2D"):
        if len(plane) == 2 and extent(form.box)[normal := 3 - sum(plane)] == 1:
            tasks["shape2D"] = pool.submit(shape2d.features, form, normal, settings.convention)
        else:
            log.warning("shape2D is left out: it needs a 2D image, or force2D and a mask within one slice.")
    return lambda: {
        name: value
        for group, task in tasks.items()
        for name, value in _named("original", {group: task.result()}, settings).items()
    }


def _intensities(
    name: str, values: Image, region: Region, axes: Axes, settings: Settings, pool: Executor
) -> Pending:
    """Tasks start in the order given, so one that waits for an earlier one cannot block the pool."""
    wanted, levels = settings.wanted, pool.submit(discretise, values, region, axes, settings, pool)
    classes: list[tuple[object, Callable[[Discretised], dict[str, Features]]]] = [  # the longest first
        (wanted("glrlm"), lambda image: {"glrlm": glrlm.features(image)}),
        (wanted("glszm"), lambda image: {"glszm": glszm.features(image)}),
        (wanted("glcm"), lambda image: {"glcm": glcm.features(image)}),
        (wanted("gldm") or wanted("ngtdm"), neighbourhood.features),
        (wanted("firstorder"), lambda image: {"firstorder": firstorder.features(image, values)}),
    ]
    tasks = [pool.submit(lambda f: f(levels.result()), compute) for needed, compute in classes if needed]
    return lambda: _named(name, {group: v for task in tasks for group, v in task.result().items()}, settings)


def _named(image: str, classes: dict[str, Features], settings: Settings) -> Values:
    return {
        f"{image}_{group}_{name}": _average(classes[group][name])
        for group, names in settings.features
        if group in classes
        for name in names
        if name in classes[group]  # CoLlAGe comes one angle at a time
    }


def _average(value: float | Image) -> float:
    """Over directions, of which there may be none."""
    if not isinstance(value, np.ndarray) or not value.ndim:
        return float(value)
    return math.fsum(value.tolist()) / len(value) if len(value) else math.nan
