"""From an image and a mask to named features."""

import math

import numpy as np

from hilum.radiomics import firstorder, glcm, glrlm, glszm, neighbourhood, shape
from hilum.radiomics.discretisation import discretise
from hilum.radiomics.distributions import Features
from hilum.radiomics.kernels import thread_pool
from hilum.radiomics.region import Image, Mask, Region, Spacing
from hilum.radiomics.resampling import resample
from hilum.radiomics.settings import Settings, is_length

# Raise this with any change that moves a value: caches, output UIDs and trained models depend on it.
VERSION = "1"

_DEFAULTS = Settings()


def extract(image: Image, mask: Mask, spacing: Spacing, settings: Settings = _DEFAULTS) -> dict[str, float]:
    """The 107 default pyradiomics features of the masked region, by pyradiomics' names and in its order.

    The arrays and `spacing`, in millimetres, are (z, y, x). Raises ValueError for input that has no
    features, such as an empty mask.
    """
    _check(image, mask, spacing)
    spacing = float(spacing[0]), float(spacing[1]), float(spacing[2])
    image = image.astype(image.dtype.newbyteorder("="), copy=False)
    with thread_pool() as pool:
        if settings.voxel_mm is not None:
            image, mask, spacing = resample(image, mask, spacing, float(settings.voxel_mm), pool)
        region = Region(mask, spacing)
        if region.voxel_count == 1:
            raise ValueError("the mask holds one voxel, which has no texture")
        form = pool.submit(shape.features, region)
        discretised = discretise(image, region, settings.bin_count)
        # The longest task goes first.
        zones = pool.submit(glszm.features, discretised)
        neighbours = pool.submit(neighbourhood.features, discretised)
        pairs = pool.submit(glcm.features, discretised)
        runs = pool.submit(glrlm.features, discretised)
        classes = {
            "shape": form.result(),
            "firstorder": firstorder.features(discretised),
            "glcm": pairs.result(),
            "gldm": neighbours.result()["gldm"],
            "glrlm": runs.result(),
            "glszm": zones.result(),
            "ngtdm": neighbours.result()["ngtdm"],
        }
    return _named("original", classes)


def warm_up() -> None:
    """Compile every kernel that `extract` needs for int16 images, or load it from the cache."""
    image = np.arange(27, dtype=np.int16).reshape(3, 3, 3)
    extract(image, image > 0, (2.0, 2.0, 2.0))


def _check(image: Image, mask: Mask, spacing: Spacing) -> None:
    if image.ndim != 3:
        raise ValueError(f"the image must have three dimensions, not {image.ndim}")
    if image.dtype.kind not in "iu" and image.dtype.type not in (np.float32, np.float64):
        raise ValueError(f"the image must hold integers, float32 or float64, not {image.dtype}")
    if mask.shape != image.shape:
        raise ValueError(f"the mask's shape {mask.shape} differs from the image's {image.shape}")
    if mask.dtype != np.bool_:
        raise ValueError(f"the mask must be boolean, not {mask.dtype}: choose a label, as in `labels == 1`")
    if len(spacing) != 3 or not all(map(is_length, spacing)):
        raise ValueError(f"the spacing must be three positive numbers, not {spacing}")
    if not mask.any():
        raise ValueError("the mask is empty")
    if image.dtype.kind == "f" and not np.isfinite(image).all(where=mask):
        raise ValueError("the image has NaN or infinite voxels inside the mask")


def _named(image_type: str, classes: dict[str, Features]) -> dict[str, float]:
    """Average each feature over its directions, and name and order it as pyradiomics does."""
    return {
        f"{image_type}_{group}_{name}": float(np.mean(values[name])) if np.size(values[name]) else math.nan
        for group, values in classes.items()
        for name in sorted(values, key=lambda name: f"{name}FeatureValue")
    }
