"""pyradiomics, called as Hilum's engine is. Importing this skips the test module where it is missing."""

import logging
import warnings
from unittest import mock

import numpy as np
import pytest
import scipy.special
import SimpleITK

from hilum.radiomics import RadiomicsFeatureExtractor, dump_settings, extract
from tests.radiomics.cases import to_itk

featureextractor = pytest.importorskip(
    "radiomics.featureextractor", reason="needs pyradiomics, the reference for feature values"
)
logging.getLogger("radiomics").setLevel(logging.CRITICAL)


def from_itk(image):
    return SimpleITK.GetArrayFromImage(image), image.GetSpacing()[::-1]


def _sph_harm(m, n, azimuth, polar):
    """pyradiomics' LBP3D needs this, which SciPy 1.17 removed. It saw only the polar angle's cosine."""
    return scipy.special.sph_harm_y(n, m, np.abs(polar), azimuth)


def quietly(function, *arguments, **options):
    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch.object(scipy.special, "sph_harm", _sph_harm, create=True),
    ):
        return function(*arguments, **options)


def extractor(settings):
    parameters = dump_settings(settings)
    parameters["setting"] = {k: v for k, v in parameters["setting"].items() if v is not None}
    peer = featureextractor.RadiomicsFeatureExtractor(**parameters["setting"], additionalInfo=False)
    peer.enabledImagetypes, peer.enabledFeatures = parameters["imageType"], parameters["featureClass"]
    return peer


def resampled(image, mask, spacing, settings):
    peer = extractor(settings)
    image, mask = peer.loadImage(to_itk(image, spacing), to_itk(mask, spacing), **peer.settings)
    return from_itk(image)[0], from_itk(mask)[0] > 0


def filtered(image, spacing, settings):
    """Every image type in the settings, by name."""
    peer, itk_image = extractor(settings), to_itk(image, spacing)
    mask, images = to_itk(np.ones(image.shape, bool), spacing), {}
    for kind in peer.enabledImagetypes:
        made = getattr(featureextractor.imageoperations, f"get{kind}Image")(itk_image, mask, **peer.settings)
        images |= {name: from_itk(each)[0] for each, name, _ in quietly(list, made)}
    return images


def assert_same(ours, theirs, rel=1e-6):
    ours, theirs = ({k: v for k, v in each.items() if not k.startswith("diag")} for each in (ours, theirs))
    assert list(ours) == list(theirs)
    for name, value in theirs.items():
        # These are square roots, which turn a zero's rounding error of 1e-14 into 1e-7.
        root = name.endswith(("AxisLength", "Elongation", "Flatness", "Imc2", "MCC"))
        expected = pytest.approx(float(np.real(value)), rel=rel, abs=1e-6 if root else 1e-11, nan_ok=True)
        assert ours[name] == expected, name


def assert_same_features(image, mask, spacing, settings):
    theirs = quietly(extractor(settings).execute, to_itk(image, spacing), to_itk(mask, spacing))
    with warnings.catch_warnings(action="error"):
        assert_same(extract(image, mask, spacing, settings), theirs)


def both(image, mask, *parameters, **settings):
    """The results of the two extractors, built and called alike."""
    ours = RadiomicsFeatureExtractor(*parameters, **settings).execute(image, mask)
    return ours, quietly(
        featureextractor.RadiomicsFeatureExtractor(*parameters, **settings).execute, image, mask
    )
