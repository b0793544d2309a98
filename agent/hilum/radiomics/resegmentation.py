"""Leaving voxels out of a region by their intensity."""

import numpy as np

from hilum.radiomics.region import Image, Mask
from hilum.radiomics.settings import Settings


def resegment(image: Image, mask: Mask, settings: Settings) -> Mask:
    """By range first, and then by distance from the mean of what is left."""
    if settings.resegment_range:
        mask = _between(image, mask, sorted(settings.resegment_range), settings.resegment_mode)
    if settings.resegment_outliers and mask.any():
        mask = _between(image, mask, [-settings.resegment_outliers, settings.resegment_outliers], "sigma")
    return mask


def _between(image: Image, mask: Mask, bounds: list[float], mode: str) -> Mask:
    if mode == "relative":
        highest = image[mask].max()
        bounds = [highest * float(bound) for bound in bounds]
    elif mode == "sigma":
        values = image[mask]
        mean, deviation = values.mean(), values.std()
        bounds = [mean + deviation * bound for bound in bounds]
    lower, upper = (*bounds, np.inf)[:2]
    return np.asarray(mask & (image >= lower) & (image <= upper))
