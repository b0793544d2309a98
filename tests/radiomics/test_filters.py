"""Resampled and filtered voxels against pyradiomics'."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.radiomics import Settings, extract, filtered_images
from tests.radiomics import oracle
from tests.radiomics.cases import SPACING, blobs, only, prepared_arrays, texture
from tests.radiomics.strategies import pixel_types, quick, seeds, shapes, spacings

FILTERS = ["Wavelet", "LoG", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"]
planes = st.fixed_dictionaries({"force_2d": st.booleans(), "force_2d_dimension": st.integers(0, 2)})


def clipped(shape, seed, dtype):
    """With flat patches, as in CT that is clipped at air, and both signs."""
    return np.maximum(texture(shape, seed, dtype) + 500, -30)


def assert_same_images(image, spacing, settings, tolerance=0):
    """To a share of each image's greatest magnitude."""
    ours, theirs = dict(filtered_images(image, spacing, settings)), oracle.filtered(image, spacing, settings)
    assert list(ours) == list(theirs)
    assert theirs
    for name, expected in theirs.items():
        allowed = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(ours[name], expected, rtol=0, atol=allowed, err_msg=name)


@quick(40)
@given(
    shapes(6),
    seeds,
    pixel_types,
    st.sampled_from(["coif1", "haar", "db3", "bior1.3"]),
    st.integers(1, 3),
    st.integers(0, 1),
    planes,
)
def test_wavelets(shape, seed, dtype, wavelet, level, start, plane):
    settings = Settings(None, image_types="Wavelet", wavelet=wavelet, level=level, start_level=start, **plane)
    assert_same_images(
        texture(shape, seed, dtype) + 500, SPACING, settings, 1e-5 if dtype == np.float32 else 1e-13
    )


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_wavelets_of_flat_patches_have_the_same_rounding_errors(dtype):
    """Their sign picks the grey level. PyWavelets sums in another order only where it wraps around."""
    image, settings = clipped((12, 13, 14), 0, dtype), Settings(None, image_types="Wavelet")
    theirs = oracle.filtered(image, SPACING, settings)
    for name, ours in filtered_images(image, SPACING, settings):
        np.testing.assert_array_equal(ours[:-3, :-3, :-3], theirs[name][:-3, :-3, :-3])


@quick(25)
@given(shapes(7), spacings, seeds, pixel_types, st.sampled_from([0.5, 1, 2.0]), st.booleans())
def test_laplacian_and_gradient(shape, spacing, seed, dtype, sigma, in_mm):
    settings = Settings(None, image_types=["LoG", "Gradient"], sigma=[sigma], gradient_use_spacing=in_mm)
    assert_same_images(clipped(shape, seed, dtype), spacing, settings, 2e-7)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_intensity_filters(dtype):
    assert_same_images(clipped((5, 6, 7), 0, dtype), SPACING, Settings(None, image_types=FILTERS[2:6]), 1e-15)


@quick(40)
@given(
    shapes(2),
    seeds,
    pixel_types,
    st.sampled_from(["uniform", "default", "ror", "var"]),
    st.sampled_from([1, 1.3, 2]),
    st.sampled_from([4, 8, 9, 16]),
    planes,
)
def test_lbp_2d(shape, seed, dtype, method, radius, samples, plane):
    pytest.importorskip("skimage")
    settings = Settings(
        None, image_types="LBP2D", lbp_2d_method=method, lbp_2d_radius=radius, lbp_2d_samples=samples, **plane
    )
    # Where the variance is zero, scikit-image has NaN.
    assert_same_images((texture if method == "var" else clipped)(shape, seed, dtype), SPACING, settings)


@quick(15)
@given(shapes(5), seeds, pixel_types, st.integers(2, 4), st.sampled_from([1, 1.5]), st.integers(0, 2))
def test_lbp_3d(shape, seed, dtype, levels, radius, subdivision):
    pytest.importorskip("trimesh")
    settings = Settings(
        None, image_types="LBP3D", lbp_3d_levels=levels, lbp_3d_radius=radius, lbp_3d_subdivision=subdivision
    )
    assert_same_images(texture(shape, seed, dtype), SPACING, settings, 2e-5 if dtype == np.float32 else 1e-9)


def test_lbp_3d_of_a_flat_patch_is_finite():
    images = dict(filtered_images(np.full((5, 5, 5), 40, np.int16), SPACING, Settings(image_types="LBP3D")))
    assert images["lbp-3D-k"][2, 2, 2] == -3
    assert images["lbp-3D-m1"][2, 2, 2] == pytest.approx(42**1.5 / (4 * np.pi))


def test_filters_of_a_2d_image():
    pytest.importorskip("skimage")
    settings = Settings(None, image_types=[*FILTERS, "LBP2D", "LBP3D"], sigma=[1.5])
    assert_same_images(clipped((13, 16), 0, np.int16), SPACING[1:], settings, 2e-7)


@pytest.mark.parametrize("voxel_mm", [None, 1.0])
@pytest.mark.parametrize(
    "where", [np.s_[5:12, 30:42, 35:50], np.s_[:6, -9:, :10]], ids=["inside", "at a corner"]
)
def test_features_of_filtered_images(where, voxel_mm):
    """Hilum filters only near the mask, and pyradiomics the whole image or its crop."""
    shape = (17, 71, 80)
    settings = Settings(voxel_mm, bin_width=10, image_types=[*FILTERS, "LBP2D", "LBP3D"], sigma=[1.0, 3.0])
    oracle.assert_same_features(
        clipped(shape, 0, np.int16) + texture(shape, 1) // 20, only(shape, where), SPACING, settings
    )


def test_settings_differ_between_image_types():
    types = {
        "Original": {},
        "Wavelet": {"bin_count": 9, "force_2d": True, "distances": [2]},
        "LoG": {"sigma": [2]},
    }
    shape = (9, 12, 14)
    oracle.assert_same_features(
        texture(shape), blobs(shape), SPACING, Settings(bin_width=20, image_types=types)
    )


@pytest.mark.parametrize(("settings", "cause"), [({}, "no sigma"), ({"sigma": [30]}, "too small")])
def test_laplacian_that_pyradiomics_leaves_out_is_named(settings, cause, caplog):
    shape = (9, 12, 14)
    assert (
        extract(
            texture(shape), blobs(shape), SPACING, Settings(image_types="LoG", features="glcm", **settings)
        )
        == {}
    )
    assert cause in caplog.text


@pytest.mark.parametrize("interpolator", ["sitkBSpline", "sitkLinear"])
@pytest.mark.parametrize("spacing", [SPACING, (1.25, 0.703125, 0.703125), (2.5, 0.5, 0.625)])
def test_resampled_voxels(spacing, interpolator):
    """The mask lies beyond the spline's reach from some borders, and the last two spacings have ties."""
    shape, settings = (40, 70, 64), Settings(interpolator=interpolator)
    inputs = (
        texture(shape, dtype=np.float64),
        blobs(shape) & only(shape, np.s_[25:, 30:42, :20]),
        spacing,
        settings,
    )
    (our_image, our_mask), (their_image, their_mask) = prepared_arrays(*inputs), oracle.resampled(*inputs)
    np.testing.assert_array_equal(our_mask, their_mask)
    np.testing.assert_allclose(our_image, their_image, rtol=0, atol=1e-7)


@pytest.mark.parametrize("interpolator", [1, *range(4, 11)])
def test_other_interpolators(interpolator):
    shape = (6, 9, 8)
    inputs = texture(shape), blobs(shape), SPACING, Settings(1.5, interpolator=interpolator)
    for ours, theirs in zip(prepared_arrays(*inputs), oracle.resampled(*inputs), strict=True):
        np.testing.assert_array_equal(ours, theirs)
