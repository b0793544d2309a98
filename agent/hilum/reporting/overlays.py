"""Slices with their masks drawn on, as a radiologist hangs them: the patient's right on the left."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hilum.analysis.study import Study
from hilum.imaging.volume import Labels
from hilum.reporting.concepts import segment_of
from hilum.segmentation.masks import Lobe, Lung, Opacity

WINDOW_HU = (-1350, 150)
MARGIN_MM = 14
FILL = 0.3
THUMBNAIL = (256, 192)


def key_slices(study: Study) -> list[int]:
    """From head to feet, the most opaque slice in each third of the lungs, or else the middle one."""
    lung = np.flatnonzero(study.masks.lungs.max(axis=(1, 2)))
    opaque = np.array([np.count_nonzero(plane) for plane in study.masks.opacities])
    chosen = []
    for third in reversed(np.array_split(lung, 3)):
        inner = third[len(third) // 8 : len(third) - len(third) // 8]  # keeps the three apart
        chosen.append(int(inner[opaque[inner].argmax()] if opaque[inner].any() else third[len(third) // 2]))
    return chosen


def draw_views(study: Study, slices: list[int], size: tuple[int, int]) -> list[Image.Image]:
    """The given axial slices, then a coronal plane."""
    turns = quarter_turns(study.masks.lungs)
    hu = np.rot90(study.hu, turns, axes=(1, 2))
    lungs, lobes, opacities = (
        np.rot90(labels, turns, axes=(1, 2))
        for labels in (study.masks.lungs, study.masks.lobes, study.masks.opacities)
    )
    step, *pixel = study.spacing
    row_mm, column_mm = pixel[::-1] if turns % 2 else pixel
    outline = lungs.max(axis=0)
    axial = [draw_view(hu[z], lobes[z], opacities[z], outline, (row_mm, column_mm), size) for z in slices]

    # Opacity draws the coronal plane, but only to where it still shows most of the lungs.
    lung, opaque = (np.count_nonzero(labels[::2, :, ::4], axis=(0, 2)) for labels in (lungs, opacities))
    plane = np.s_[::-1, int(np.argmax((lung > 0.7 * lung.max()) * (lung + 20 * opaque)))]
    return [
        *axial,
        draw_view(hu[plane], lobes[plane], opacities[plane], lungs[plane], (step, column_mm), size),
    ]


def draw_thumbnail(study: Study) -> Image.Image:
    """The most opaque of the key slices, or else the middle one."""
    upper, middle, lower = key_slices(study)
    masks = study.masks
    z = max((middle, upper, lower), key=lambda z: np.count_nonzero(masks.opacities[z]))
    no_lobes = np.zeros_like(masks.lobes[z])
    return draw_view(
        study.hu[z], no_lobes, masks.opacities[z], masks.lungs.max(axis=0), study.spacing[1:], THUMBNAIL
    )


def quarter_turns(lungs: Labels) -> int:
    """A patient can lie otherwise than the header says, and R and L must stand by the right lungs."""
    left, right = (np.argwhere(lungs[::4, ::4, ::4] == int(side)) for side in Lung)
    if not len(left) or not len(right):
        return 0
    _, dy, dx = left.mean(axis=0) - right.mean(axis=0)
    return round(math.atan2(dy, dx) / (math.pi / 2))


def draw_view(
    hu: NDArray[np.int16],
    lobes: Labels,
    opacities: Labels,
    outline: Labels,
    spacing: tuple[float, ...],
    size: tuple[int, int],
) -> Image.Image:
    """Zoom to the outline, in true proportions."""
    rows, columns = np.nonzero(outline)
    low, high = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()]) + 1
    pixel_mm = np.array(spacing[::-1])
    step = (((high - low) * pixel_mm + 2 * MARGIN_MM) / size).max() / pixel_mm
    half = step * size / 2
    extent = tuple(np.concatenate([(low + high) / 2 - half, (low + high) / 2 + half]).tolist())

    def zoom(plane: NDArray[np.generic], resample: Image.Resampling) -> NDArray[np.uint8]:
        image = Image.fromarray(plane.astype(np.uint8))
        return np.asarray(image.transform(size, Image.Transform.EXTENT, extent, resample))

    grey = zoom(np.interp(hu, WINDOW_HU, (0, 255)), Image.Resampling.BICUBIC)
    rgb = np.repeat(grey[..., None], 3, axis=2)
    for labels, parts in ((lobes, Lobe), (opacities, Opacity)):
        for part in parts:
            if not (present := labels == int(part)).any():
                continue
            inside = zoom(255 * present, Image.Resampling.BILINEAR) > 127
            colour = np.array(segment_of(part).colour)
            if parts is Opacity:
                rgb[inside] = (1 - FILL) * rgb[inside] + FILL * colour
            padded = np.pad(inside, 1)
            core = padded[2:, 1:-1] & padded[:-2, 1:-1] & padded[1:-1, 2:] & padded[1:-1, :-2]
            rgb[inside & ~core] = colour
    return Image.fromarray(rgb)
