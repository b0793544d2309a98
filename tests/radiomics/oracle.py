"""pyradiomics, called as Hilum's engine is. Importing this skips the test module where it is missing."""

import logging
import warnings

import numpy as np
import pytest

from hilum.radiomics import extract

REASON = "needs pyradiomics, the reference for feature values"
featureextractor = pytest.importorskip("radiomics.featureextractor", reason=REASON)
SimpleITK = pytest.importorskip("SimpleITK", reason=REASON)
logging.getLogger("radiomics").setLevel(logging.CRITICAL)


def to_itk(array, spacing):
    image = SimpleITK.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing(spacing[::-1])
    return image


def from_itk(image):
    return SimpleITK.GetArrayFromImage(image), image.GetSpacing()[::-1]


def extractor(settings):
    return featureextractor.RadiomicsFeatureExtractor(
        binCount=settings.bin_count,
        resampledPixelSpacing=settings.voxel_mm and [settings.voxel_mm] * 3,
        minimumROIDimensions=1,
        additionalInfo=False,
    )


def resampled(image, mask, spacing, settings):
    peer = extractor(settings)
    image, mask = peer.loadImage(to_itk(image, spacing), to_itk(mask, spacing), **peer.settings)
    (image, spacing), (mask, _) = from_itk(image), from_itk(mask)
    return image, mask > 0, spacing


def assert_same_features(image, mask, spacing, settings):
    with warnings.catch_warnings(action="ignore"):
        theirs = extractor(settings).execute(to_itk(image, spacing), to_itk(mask, spacing))
    with warnings.catch_warnings(action="error"):
        ours = extract(image, mask, spacing, settings)
    assert list(ours) == list(theirs)
    for name, value in theirs.items():
        # These are square roots, which turn a zero's rounding error of 1e-14 into 1e-7.
        root = name.endswith(("AxisLength", "Elongation", "Flatness", "Imc2", "MCC"))
        expected = pytest.approx(float(np.real(value)), rel=1e-6, abs=1e-6 if root else 1e-12, nan_ok=True)
        assert ours[name] == expected, name
