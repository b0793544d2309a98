"""Small images and masks to extract from."""

import numpy as np
from scipy import ndimage

from hilum.radiomics.extraction import prepared
from hilum.radiomics.scan import scan_of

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


def to_itk(array, spacing=SPACING, origin=None):
    import SimpleITK  # the GPU tests run without it

    image = SimpleITK.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing(spacing[::-1])
    image.SetOrigin(origin or (0,) * array.ndim)
    return image


def prepared_arrays(image, mask, spacing, settings, device="cpu"):
    """The image and the mask after normalisation and resampling."""
    with prepared(scan_of(image, spacing), {"": mask}, settings, device) as (scene,):
        region, whole = scene.rois[0].drawn, np.zeros(scene.image.shape, bool)
        whole[region.box] = region.inside
        return scene.image, whole
