"""Small images and masks to extract from."""

import numpy as np
from scipy import ndimage

SPACING = (2.3, 0.71, 0.83)


def texture(shape, seed=0, dtype=np.int16):
    """Noise smooth enough to have runs and zones."""
    noise = np.random.default_rng(seed).normal(size=shape)
    return (600 * ndimage.gaussian_filter(noise, 1) - 500).astype(dtype)


def blobs(shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed + 1000).normal(size=shape), 1.5)
    return noise > np.median(noise)


def only(shape, *where):
    mask = np.zeros(shape, bool)
    for index in where:
        mask[index] = True
    return mask
