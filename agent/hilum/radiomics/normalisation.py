"""Intensities as standard deviations from the whole image's mean."""

import math
from collections.abc import Callable

import numpy as np

from hilum.radiomics.region import Image
from hilum.radiomics.settings import Settings

Normalise = Callable[[Image], Image]


def normaliser(image: Image, settings: Settings) -> Normalise:
    """A function for any part of this image, since often only a small part is needed."""
    if not settings.normalize:
        return lambda part: part
    total = image.sum(dtype=np.float64)
    if not np.isfinite(total):
        raise ValueError("the image has NaN or infinite voxels, which normalisation spreads")
    # ITK's formula. Its last bit decides the grey level of whole numbers that fall on a bin's edge.
    squares = math.fsum(np.square(plane, dtype=np.float64).sum() for plane in image)
    mean, deviation = (
        total / image.size,
        math.sqrt(max(squares - total * total / image.size, 0) / max(image.size - 1, 1)),
    )
    if not deviation:
        raise ValueError("the image is flat, so it cannot be normalised")

    def normalise(part: Image) -> Image:
        scores: Image = (part - mean) * (1 / deviation)
        if limit := settings.remove_outliers:
            scores.clip(-limit, limit, out=scores)
        scores *= settings.normalize_scale
        return scores

    return normalise
