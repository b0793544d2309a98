import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import settings as budget
from hypothesis import strategies as st

from hilum.radiomics import Settings, extract
from hilum.radiomics.kernels import thread_pool
from hilum.radiomics.region import bounding_box
from hilum.radiomics.resampling import resample
from tests.radiomics import oracle
from tests.radiomics.cases import SPACING, blobs, only, texture
from tests.radiomics.oracle import assert_same_features

SHAPE = (9, 12, 14)
AS_IS = Settings(voxel_mm=None)
on_both_grids = pytest.mark.parametrize("settings", [AS_IS, Settings()], ids=["as is", "1 mm"])

quick = budget(max_examples=60, derandomize=True, database=None, deadline=None)
seeds = st.integers(0, 10_000)
# The offset keeps new voxels off the old centres and boundaries, where ITK's rounding errors decide.
spacings = st.tuples(*[st.integers(40, 400).map(lambda n: n / 100 + np.pi / 1000)] * 3)
pixel_types = st.sampled_from([np.int16, np.int32, np.float32, np.float64])


def shapes(smallest):
    return st.tuples(*[st.integers(smallest, 14)] * 3)


@quick
@given(shapes(1), spacings, seeds, pixel_types, st.sampled_from([1, 2, 7, 64, 100]), st.floats(0.2, 0.95))
def test_random_regions(shape, spacing, seed, dtype, bin_count, density):
    mask = np.random.default_rng(seed).random(shape) < density
    assume(20 < mask.sum() < mask.size)
    assert_same_features(texture(shape, seed, dtype), mask, spacing, Settings(None, bin_count))


@quick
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
    ((name, value),) = peer.execute(oracle.to_itk(image, SPACING), oracle.to_itk(mask, SPACING)).items()
    assert extract(image, mask, SPACING, AS_IS)[name] == pytest.approx(float(value), rel=1e-6)


def test_every_kind_of_cube():
    for case in range(1, 256):
        mask = only((5, 5, 5), np.s_[4, 4, 3:])  # so that a single corner is not a single voxel
        mask[1:3, 1:3, 1:3] = np.reshape([case >> corner & 1 for corner in range(8)], (2, 2, 2))
        assert_same_features(texture(mask.shape), mask, SPACING, Settings(None, 1))


@pytest.mark.parametrize("spacing", [SPACING, (1.25, 0.703125, 0.703125), (2.5, 0.5, 0.625)])
def test_resampled_voxels(spacing):
    """The mask lies beyond the spline's reach from some borders, and the last two spacings have ties."""
    shape = (40, 70, 64)
    image, mask = texture(shape, dtype=np.float64), blobs(shape) & only(shape, np.s_[25:, 30:42, :20])
    with thread_pool() as pool:
        our_image, our_mask, our_spacing = resample(image, mask, spacing, 1.0, pool)
    their_image, their_mask, their_spacing = oracle.resampled(image, mask, spacing, Settings())
    assert our_spacing == their_spacing
    np.testing.assert_array_equal(our_mask[bounding_box(our_mask)], their_mask[bounding_box(their_mask)])
    np.testing.assert_allclose(our_image[our_mask], their_image[their_mask], rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("case", "labels", "voxel_mm"),
    [
        ("covid_coronacases/coronacases_004", "lesions", 1.0),
        ("covid_medseg9/medseg_7", "lesions", 1.0),
        ("covid_coronacases/coronacases_001", "lesions", None),
        ("covid_coronacases/coronacases_002", "lungs", 3.3),
        ("normal_covidctmd/normal001", "lungs", 3.3),
    ],
)
def test_real_ct(shared, case, labels, voxel_mm):
    (image, spacing), (mask, _) = (
        oracle.from_itk(oracle.SimpleITK.ReadImage(shared / "masks" / case / f"{name}.nii.gz"))
        for name in ("ct", labels)
    )
    assert_same_features(image, mask > 0, spacing, Settings(voxel_mm))
