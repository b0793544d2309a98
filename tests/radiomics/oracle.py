"""pyradiomics, called as Hilum's engine is."""

import logging
import warnings

import numpy as np
import pytest

radiomics = pytest.importorskip("radiomics", reason="pyradiomics, the reference, is not installed")

import SimpleITK  # noqa: E402
from radiomics.featureextractor import RadiomicsFeatureExtractor  # noqa: E402

radiomics.setVerbosity(logging.ERROR)


def to_itk(array, spacing):
    image = SimpleITK.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing(spacing[::-1])
    return image


def reference(image, mask, spacing, settings):
    extractor = RadiomicsFeatureExtractor(
        binCount=settings.bin_count,
        resampledPixelSpacing=settings.voxel_mm and [settings.voxel_mm] * 3,
        minimumROIDimensions=1,
        additionalInfo=False,
    )
    with warnings.catch_warnings(action="ignore"):
        values = extractor.execute(to_itk(image, spacing), to_itk(mask, spacing))
    return {name: float(np.real(value)) for name, value in values.items()}
