"""The synthetic chest as a study, with the masks that it was drawn from. No network runs."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from hilum.analysis.coverage import assess_coverage
from hilum.analysis.measurements import measure
from hilum.analysis.study import Acquisition, Study
from hilum.clinical.quantities import checked
from hilum.imaging.volume import Volume
from hilum.phantom.anatomy import BLOOD, LESIONS, Drawn, Lesion, draw_chest
from hilum.segmentation.masks import CONSOLIDATION_HU, LUNG_OF_LOBE, Lobe, Masks, Opacity


def phantom_study(
    lesions: Sequence[Lesion] = LESIONS,
    *,
    one_lung: bool = False,
    clinical: Mapping[str, float] | None = None,
    acquisition: Acquisition | None = None,
) -> Study:
    """By default with ground glass in both lungs. `lesions=()` is clear, and `one_lung` has lost the left."""
    volume, lungs, marks = _drawn(tuple(lesions))
    sides, origin = np.diag(volume.affine), volume.affine[:, 3]
    indices = np.ix_(*map(np.arange, lungs.shape))[::-1]
    x, y, z = (origin[axis] + sides[axis] * indices[axis] for axis in range(3))
    hu = volume.hu.copy()
    if one_lung:
        hu[lungs & (x > 0)] = BLOOD
        lungs = lungs & (x < 0)
    lower = z < 110 + 1.1 * y  # the oblique fissure
    left = np.where(lower, Lobe.LEFT_LOWER, Lobe.LEFT_UPPER)
    right = np.where(lower, Lobe.RIGHT_LOWER, np.where(z < 135, Lobe.RIGHT_MIDDLE, Lobe.RIGHT_UPPER))
    lobes = (np.where(x > 0, left, right) * lungs).astype(np.uint8)
    kinds = np.where(marks > CONSOLIDATION_HU, Opacity.CONSOLIDATION, Opacity.GROUND_GLASS)
    masks = Masks(LUNG_OF_LOBE[lobes], lobes, (kinds * (lungs & (marks != 0))).astype(np.uint8))
    volume = Volume(hu, volume.affine.copy())
    measured, coverage = measure(volume, masks), assess_coverage(volume, masks)
    acquisition = acquisition or Acquisition(volume.spacing[0], "soft")
    return Study(volume, masks, measured, coverage, "cpu", "phantom", acquisition, checked(clinical or {}))


@cache
def _drawn(lesions: tuple[Lesion, ...]) -> Drawn:
    return draw_chest(lesions, pixel_mm=2, step_mm=5)
