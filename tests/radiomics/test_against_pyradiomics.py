import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from hilum.radiomics import PRESETS, Settings, extract
from tests.radiomics import oracle
from tests.radiomics.cases import SPACING, blobs, only, texture, to_itk
from tests.radiomics.oracle import assert_same_features
from tests.radiomics.strategies import pixel_types, quick, seeds, shapes, spacings

SHAPE = (9, 12, 14)
AS_IS = Settings(voxel_mm=None)
on_both_grids = pytest.mark.parametrize("settings", [AS_IS, Settings()], ids=["as is", "1 mm"])


@quick(25)
@given(shapes(1), spacings, seeds, pixel_types, st.sampled_from([1, 2, 7, 64, 100]), st.floats(0.2, 0.95))
def test_random_regions(shape, spacing, seed, dtype, bin_count, density):
    mask = np.random.default_rng(seed).random(shape) < density
    assume(20 < mask.sum() < mask.size)
    assert_same_features(texture(shape, seed, dtype), mask, spacing, Settings(None, bin_count))


@quick(25)
@given(shapes(5), spacings, seeds, st.sampled_from([0.8, 1.0, 1.5]))
def test_random_regions_with_resampling(shape, spacing, seed, voxel_mm):
    assume(20 < np.prod(shape) * np.prod(spacing) / voxel_mm**3 / 8 < 2000)
    assert_same_features(texture(shape, seed), blobs(shape, seed), spacing, Settings(voxel_mm, 16))


@on_both_grids
@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(only(SHAPE, np.s_[4, 2:9, 3:11]), id="one slice"),
        pytest.param(only(SHAPE, np.s_[2:7, 5, 3:11]), id="one coronal plane"),
        pytest.param(only(SHAPE, np.s_[4, 5, 1:13]), id="one line"),
        pytest.param(~only(SHAPE, np.s_[4, 5, 6]), id="on every border"),
        pytest.param(only(SHAPE, np.s_[1, 2:6, 2:6], np.s_[5, 2:6, 2:6]), id="slices with a gap"),
        pytest.param(only(SHAPE, np.s_[1, :3, :3], np.s_[3, 8:, 10:]), id="slices that share no line"),
    ],
)
def test_awkward_masks(mask, settings):
    assert_same_features(texture(SHAPE), mask, SPACING, settings)


@pytest.mark.parametrize("other", [(1, 1, 2), (2, 2, 2), (1, 1, 5), (2, 4, 8)])
def test_two_voxels(other):
    image = np.arange(np.prod(SHAPE), dtype=np.int16).reshape(SHAPE)
    assert_same_features(image, only(SHAPE, (1, 1, 1), other), SPACING, AS_IS)


@pytest.mark.parametrize("value", [-1000, 0, 40])
def test_flat_region(value):
    assert_same_features(np.full(SHAPE, value, np.int16), blobs(SHAPE), SPACING, AS_IS)


def test_single_slice_image():
    shape = (1, 20, 24)
    assert_same_features(texture(shape), blobs(shape), SPACING, Settings())


def test_image_at_the_target_spacing_is_not_resampled():
    assert_same_features(texture(SHAPE), blobs(SHAPE), (1.000001, 1.0, 0.999999), Settings())


@on_both_grids
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_whole_range_of_a_pixel_type(dtype, settings):
    """The spline overshoots that range, and must be clipped rather than wrap around."""
    limits = np.iinfo(dtype)
    image = np.random.default_rng(0).integers(limits.min, limits.max, SHAPE, dtype, endpoint=True)
    assert_same_features(image, blobs(SHAPE), SPACING, settings)


def test_rare_levels_in_a_large_region():
    """Here pyradiomics' epsilon moves the maximal correlation by more than the tolerance."""
    shape = (130, 130, 130)
    image, mask = np.random.default_rng(0).integers(0, 3, shape, np.int16), only(shape, np.s_[1:])
    image[30, 30, 30:32] = 60
    peer = oracle.extractor(AS_IS)
    peer.disableAllFeatures()
    peer.enableFeaturesByName(glcm=["MCC"])
    ((name, value),) = peer.execute(to_itk(image, SPACING), to_itk(mask, SPACING)).items()
    assert extract(image, mask, SPACING, AS_IS)[name] == pytest.approx(float(value), rel=1e-6)


def test_every_kind_of_cube():
    for case in range(1, 256):
        mask = only((5, 5, 5), np.s_[4, 4, 3:])  # so that a single corner is not a single voxel
        mask[1:3, 1:3, 1:3] = np.reshape([case >> corner & 1 for corner in range(8)], (2, 2, 2))
        assert_same_features(texture(mask.shape), mask, SPACING, Settings(None, 1))


@quick(60)
@given(
    shapes(3),
    spacings,
    seeds,
    pixel_types,
    st.builds(
        Settings,
        voxel_mm=st.none(),
        bin_count=st.integers(4, 30),
        bin_width=st.sampled_from([None, 25, 7.3, 12.5]),
        force_2d=st.booleans(),
        force_2d_dimension=st.integers(0, 2),
        distances=st.sampled_from([(1,), (2,), (1, 2), (1, 3)]),
        weighting_norm=st.sampled_from([None, "manhattan", "euclidean", "infinity", "no_weighting"]),
        symmetrical_glcm=st.booleans(),
        gldm_a=st.integers(0, 3),
        voxel_array_shift=st.sampled_from([0, 1000]),
    ),
)
def test_random_texture_settings(shape, spacing, seed, dtype, settings):
    shape = tuple(size + 3 for size in shape)
    # At long steps pyradiomics' weights vanish, and leave its formulas only rounding errors.
    spacing = tuple(mm / 4 for mm in spacing) if settings.weighting_norm else spacing
    assert_same_features(texture(shape, seed, dtype), blobs(shape, seed), spacing, settings)


@quick(50)
@given(
    spacings,
    seeds,
    pixel_types,
    st.fixed_dictionaries(
        {
            "voxel_mm": st.sampled_from([None, 2.0, (0, 1.5, 2.5)]),
            "interpolator": st.sampled_from(["sitkBSpline", "sitkLinear", "sitkNearestNeighbor"]),
            "pad_distance": st.integers(0, 6),
            "pre_crop": st.booleans(),
            "normalize": st.booleans(),
            "normalize_scale": st.sampled_from([1, 100]),
            "remove_outliers": st.sampled_from([None, 3.0]),
            "resegment_shape": st.booleans(),
            "image_types": st.just(["Original", "Square"]),
        }
    ),
    st.sampled_from(
        [(None, "absolute"), ((-1, 1.5), "sigma"), ((-0.5,), "sigma"), ((-520, 600), "absolute")]
    ),
)
def test_random_preparation(spacing, seed, dtype, chosen, resegment):
    shape = (12, 16, 18)
    mask = blobs(shape, seed) & only(shape, np.s_[2:10, 3:, :13])
    settings = Settings(bin_count=11, resegment_range=resegment[0], resegment_mode=resegment[1], **chosen)
    assert_same_features(texture(shape, seed, dtype), mask, spacing, settings)


def test_relative_resegmentation():
    settings = Settings(None, resegment_range=(0.6, 0.9), resegment_mode="relative")
    assert_same_features(texture(SHAPE) + 800, blobs(SHAPE), SPACING, settings)


@quick(30)
@given(shapes(5), spacings, seeds, st.sampled_from([None, 1.0]), st.floats(0.3, 0.9))
def test_random_planes(shape, spacing, seed, voxel_mm, density):
    mask = np.random.default_rng(seed).random(shape[1:]) < density
    assume(8 < mask.sum() < mask.size)
    chosen = {"shape2D": None, "firstorder": None, "glcm": None, "glrlm": None, "glszm": None, "gldm": None}
    settings = Settings(voxel_mm and (voxel_mm,) * 2, 8, features=chosen)
    assert_same_features(texture(shape[1:], seed), mask, spacing[1:], settings)


def test_shape_of_one_slice_in_a_volume():
    settings = Settings(
        None, force_2d=True, features={"shape": None, "shape2D": ["SphericalDisproportion", "Perimeter"]}
    )
    assert_same_features(texture(SHAPE), blobs(SHAPE) & only(SHAPE, 4), SPACING, settings)


def test_redundant_features():
    assert_same_features(texture(SHAPE), blobs(SHAPE), SPACING, PRESETS["severity"])


@pytest.mark.parametrize(
    ("case", "labels", "voxel_mm"),
    [
        ("covid_medseg9/medseg_7", "lesions", 1.0),
        ("covid_coronacases/coronacases_001", "lesions", None),
        ("covid_coronacases/coronacases_002", "lungs", 3.3),
    ],
)
def test_real_ct(shared, case, labels, voxel_mm):
    (image, spacing), (mask, _) = (
        oracle.from_itk(oracle.SimpleITK.ReadImage(shared / "masks" / case / f"{name}.nii.gz"))
        for name in ("ct", labels)
    )
    assert_same_features(image, mask > 0, spacing, Settings(voxel_mm))
