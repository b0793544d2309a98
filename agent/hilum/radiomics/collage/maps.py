"""The 26 maps of each region, and their statistics."""

from collections.abc import Iterator

import numpy as np

from hilum.radiomics.collage.haralick import Angles, haralick
from hilum.radiomics.collage.orientations import dominant_angles
from hilum.radiomics.distributions import Features
from hilum.radiomics.firstorder import statistics
from hilum.radiomics.names import COLLAGE_ANGLES, COLLAGE_STATISTICS, HARALICK
from hilum.radiomics.region import Floats, Image, within
from hilum.radiomics.scene import Roi, Scene
from hilum.radiomics.settings import Settings


def maps(scene: Scene, settings: Settings) -> Iterator[tuple[Roi, dict[str, Image]]]:
    """For each region and angle, 13 maps as values of the region's voxels. In 2D there is only theta."""
    axes = scene.texture_axes(settings)
    if len(axes) < 2:
        raise ValueError("CoLlAGe needs a plane, and force2D leaves only lines of a 2D image")
    order = (3 - sum(axes[-2:]), *axes[-2:])  # the slices' normal comes first
    box, radius = tuple(scene.box[axis] for axis in order), settings.collage_radius
    angles = dominant_angles(scene.image.transpose(order), box, radius, len(axes) == 3, scene.device)
    for roi in scene.rois:
        part, inside = (
            within(tuple(roi.region.box[a] for a in order), box),
            roi.region.inside.transpose(order),
        )
        if inside[0].size < 2:
            raise ValueError("CoLlAGe needs a mask that is more than one voxel wide within the slices")
        for name, angle in zip(COLLAGE_ANGLES[: len(axes) - 1], angles, strict=False):
            levels = quantise(angle[part], settings.collage_levels)
            values = haralick(levels, inside, settings.collage_levels, radius, scene.device.pool)
            if order[0]:  # back to the order of the region's voxels
                rank = np.zeros(roi.region.inside.shape, np.intp)
                rank.transpose(order)[inside] = np.arange(values.shape[1])
                values = values[:, rank[roi.region.inside]]
            yield roi, {name + value: each for value, each in zip(HARALICK, values, strict=True)}


def quantise(angles: Floats, levels: int) -> Angles:
    lowest, span = angles.min(), np.ptp(angles) or 1
    return np.stack([np.rint((plane - lowest) / span * (levels - 1)).astype(np.uint8) for plane in angles])


def features(scene: Scene, settings: Settings) -> Iterator[tuple[Roi, Features]]:
    for roi, each in maps(scene, settings):
        described = zip(each, scene.device.pool.map(statistics, each.values()), strict=True)
        yield (
            roi,
            {name + statistic: of[statistic] for name, of in described for statistic in COLLAGE_STATISTICS},
        )
