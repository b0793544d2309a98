"""Reading a `slices.npz` of outlined slices."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from hilum.segmentation.masks import EFFUSION_LABEL, Lung
from hilum.segmentation.slices import PIXEL_MM
from hilum.segmentation.training.cases import OPACITY_LABELS, UNKNOWN, Case, Kind

_SOFT_TISSUE_HU = -20  # the median of fat and muscle


def read_slices(path: Path) -> Iterator[Case]:
    """Single 8-bit slices, cropped and stretched. Their HU, scale and sides are estimates."""
    with np.load(path) as file:
        images, lungs, lesions, boxes = (file[key] for key in ("image", "lungs", "lesions", "box"))
    for number, (top, bottom, left, right) in enumerate(boxes):
        grey, lung, lesion = (stack[number, top:bottom, left:right] for stack in (images, lungs, lesions))
        opacity = np.isin(lesion, OPACITY_LABELS).astype(np.uint8)
        lung = ((lung > 0) | (opacity > 0)) & (lesion != EFFUSION_LABEL)
        air, soft = np.percentile(grey[lung], 0.5), np.median(grey[~lung])
        hu = -980 + (grey - air) * (_SOFT_TISSUE_HU + 980) / (soft - air)
        across = np.linspace(-1, 1, right - left)
        sides = lung * np.select([across > 0.1, across < -0.1], [Lung.LEFT, Lung.RIGHT], UNKNOWN)

        width = np.clip(1.6 * (right - left), 220, 310) / PIXEL_MM
        zoom = np.array([width / 1.35, width]) / grey.shape
        hu = np.pad(ndimage.zoom(hu, zoom, order=1, mode="nearest"), 12, constant_values=_SOFT_TISSUE_HU)
        sides, opacity = (
            np.pad(ndimage.zoom(m.astype(np.uint8), zoom, order=0), 12) for m in (sides, opacity)
        )
        name, spacing = f"{path.parent.name}_{number}", (5.0, PIXEL_MM, PIXEL_MM)
        yield Case(
            name,
            name,
            None,
            Kind.SLICE,
            spacing,
            False,
            [],
            hu[None].astype(np.int16),
            sides[None],
            opacity[None],
        )
