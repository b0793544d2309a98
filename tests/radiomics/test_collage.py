import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hilum.radiomics import Settings, collage_maps, extract
from hilum.radiomics.collage.haralick import haralick
from hilum.radiomics.collage.maps import quantise
from hilum.radiomics.collage.orientations import dominant_angles
from hilum.radiomics.devices import Device
from hilum.radiomics.kernels import thread_pool
from tests.radiomics.cases import SPACING, blobs, only, texture
from tests.radiomics.strategies import quick, seeds, shapes

POOL = thread_pool(0)
SHAPE = (6, 20, 22)
STATISTICS = ("Mean", "Median", "StandardDeviation", "Skewness", "Kurtosis")


def window(array, z, y, x, radius):
    return array[z, max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]


def bits(p):
    return stats.entropy(np.ravel(p), base=2)


def textbook_haralick(patch, count):
    p = np.zeros((count, count))
    for y, x, dy, dx in np.ndindex(*patch.shape, 3, 3):
        if (dy, dx) != (1, 1) and 0 < y + dy <= patch.shape[0] and 0 < x + dx <= patch.shape[1]:
            p[patch[y, x], patch[y + dy - 1, x + dx - 1]] += 1
    p /= p.sum()
    i, j = np.indices(p.shape)
    sums, gaps = (np.bincount(k.ravel(), p.ravel()) for k in (i + j, abs(i - j)))
    mean, level = (p * i).sum(), bits(p.sum(axis=1))
    variance, shared = (p * (i - mean) ** 2).sum(), max(2 * level - bits(p), 0)
    return [
        (p**2).sum(),
        (p * (i - j) ** 2).sum(),
        (p * (i - mean) * (j - mean)).sum() / variance if level else 1,
        variance,
        (p / (1 + (i - j) ** 2)).sum(),
        2 * mean,
        (p * (i + j - 2 * mean) ** 2).sum(),
        bits(sums),
        bits(p),
        gaps.var(),
        bits(gaps),
        -shared / level if level else 0,
        np.sqrt(1 - np.exp(-2 * shared)),
    ]


@quick(15)
@given(shapes(2), seeds, st.integers(1, 4), st.sampled_from([2, 9, 64]), st.floats(0.05, 1))
def test_sliding_window_equals_a_matrix_for_each_voxel(shape, seed, radius, count, density):
    random, shape = np.random.default_rng(seed), (1, *shape[1:])
    levels, inside = random.integers(0, count, shape, np.uint8), random.random(shape) < density
    inside[0, -1, -1] = True
    chosen = np.argwhere(inside)[::4]
    expected = [textbook_haralick(window(levels, *at, radius), count) for at in chosen]
    np.testing.assert_allclose(
        haralick(levels, inside, count, radius, POOL).T[::4], expected, rtol=1e-6, atol=1e-6
    )


@quick(15)
@given(shapes(3), seeds, st.integers(1, 5), st.booleans())
def test_angles_are_those_of_the_first_singular_vector(shape, seed, radius, in_3d):
    image = texture(shape, seed, np.float64)
    box = tuple(slice(1, size) for size in shape)
    ours = dominant_angles(image, box, radius, in_3d, Device(POOL))
    dz, dy, dx = np.gradient(image)
    for z, y, x in np.argwhere(only(shape, box))[::7]:
        gradients = np.stack([window(each, z, y, x, radius).ravel() for each in (dx, dy, dz * in_3d)], axis=1)
        first = np.linalg.svd(gradients, full_matrices=False).Vh[0]
        first *= np.sign(first[0])
        expected = np.arctan(first[1] / first[0]), np.arcsin(first[2])
        assert tuple(ours[:, z - 1, y - 1, x - 1]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("angle", [0, 1])
def test_texture_equals_the_reference_package_on_its_angles(shared, angle):
    """Its window is 13 wide, lies one voxel up and to the left, and misses the last row and column."""
    reference = np.load(shared / "tables/collage/reference.npz")
    levels = quantise(reference["angles"][..., angle].transpose(2, 0, 1), 64)[1:-1, :-1, :-1]
    ours = haralick(levels, np.ones(levels.shape, bool), 64, 6, POOL)
    expected = reference["features"][1:, 1:, 1:-1, :, angle].transpose(3, 2, 0, 1).reshape(13, -1)
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-6)


def test_features_are_statistics_of_26_maps_that_cover_the_mask():
    image, mask = texture(SHAPE), blobs(SHAPE)
    maps, values = (
        dict(collage_maps(image, mask)),
        extract(image, mask, SPACING, Settings(None, features="collage")),
    )
    assert (len(maps), len(values)) == (26, 130)
    for name, each in maps.items():
        np.testing.assert_array_equal(np.isfinite(each), mask)
        x = each[mask].astype(float)
        ours = [
            value
            for key, value in values.items()
            if key.removeprefix(f"original_collage_{name}") in STATISTICS
        ]
        assert ours == pytest.approx([x.mean(), np.median(x), x.std(), stats.skew(x), stats.kurtosis(x) + 3])


@pytest.mark.parametrize("image", [np.zeros(SHAPE), np.indices(SHAPE).sum(axis=0) * 8], ids=["flat", "ramp"])
def test_one_direction_everywhere_is_perfect_order(image):
    maps = dict(collage_maps(image[0], only(SHAPE[1:], np.s_[6:-6, 6:-6])))
    assert len(maps) == 13
    assert np.nanmax(maps["ThetaEntropy"]) == 0
    assert np.nanmin(maps["ThetaAngularSecondMoment"]) == 1


def test_forced_plane_is_that_of_the_transposed_image():
    image, mask = texture(SHAPE), blobs(SHAPE)
    coronal = dict(collage_maps(image, mask, Settings(force_2d=True, force_2d_dimension=1)))
    axial = dict(collage_maps(image.swapaxes(0, 1), mask.swapaxes(0, 1), Settings(force_2d=True)))
    assert len(coronal) == 13
    for name, each in coronal.items():
        np.testing.assert_array_equal(each.swapaxes(0, 1), axial[name])
