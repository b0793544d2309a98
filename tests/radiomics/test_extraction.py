"""What holds without pyradiomics."""

import math
import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hilum.radiomics import Settings, extract
from tests.radiomics.cases import SPACING, blobs, only, texture

SHAPE = (20, 36, 40)
IMAGE, MASK = texture(SHAPE), blobs(SHAPE)
AS_IS = Settings(voxel_mm=None)


def python(code):
    return subprocess.check_output([sys.executable, "-c", textwrap.dedent(code)], text=True)


def test_gives_107_plain_finite_floats():
    values = extract(IMAGE, MASK, SPACING)
    assert len(values) == 107
    assert all(type(value) is float and math.isfinite(value) for value in values.values())


def test_box_of_two_halves():
    image = np.zeros((4, 6, 8), np.int16)
    image[2:] = 100
    values = extract(image, np.ones(image.shape, bool), (3.0, 2.0, 1.0), Settings(None, 2))
    expected = {
        "shape_VoxelVolume": 12 * 12 * 8,
        "shape_MajorAxisLength": 4 * 2 * math.sqrt((6**2 - 1) / 12),
        "shape_Maximum2DDiameterSlice": math.hypot(12, 7),
        "firstorder_Median": 50,
        "firstorder_Entropy": 1,
        "glszm_LargeAreaEmphasis": 96**2,
        "glszm_ZonePercentage": 2 / 192,
    }
    assert {name: values[f"original_{name}"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("value", [-1000, 1000])
def test_flat_image_stays_flat_when_resampled(value):
    values = extract(np.full(SHAPE, value, np.int16), MASK, SPACING)
    assert values["original_firstorder_Minimum"] == values["original_firstorder_Maximum"] == value


def test_two_slice_image_is_interpolated_symmetrically():
    image = np.zeros((2, 4, 4))
    image[1] = 100
    values = extract(image, np.ones(image.shape, bool), (4.0, 1.0, 1.0))
    assert values["original_firstorder_Mean"] == pytest.approx(50)
    assert 0 < values["original_firstorder_Minimum"] < 10


def test_last_bit_of_a_spacing_does_not_move_the_mask():
    volumes = {
        extract(IMAGE, MASK, (z, 0.71, 0.83))["original_shape_VoxelVolume"]
        for z in (np.nextafter(1.25, 0), 1.25, np.nextafter(1.25, 2))
    }
    assert len(volumes) == 1


@pytest.mark.parametrize("settings", [AS_IS, Settings()])
def test_memory_layout_does_not_matter(settings):
    expected = extract(IMAGE, MASK, SPACING, settings)
    assert extract(np.asfortranarray(IMAGE), np.asfortranarray(MASK), SPACING, settings) == expected
    assert extract(IMAGE[::-1].copy()[::-1], MASK[::-1].copy()[::-1], SPACING, settings) == expected
    assert extract(IMAGE.astype(">i2"), MASK, SPACING, settings) == expected


def test_nan_away_from_the_mask_is_harmless():
    image, mask = IMAGE.astype(float), only(SHAPE, np.s_[:6, :6, :6])
    expected = extract(image, mask, SPACING)
    image[-1, -1, -1] = np.nan
    assert extract(image, mask, SPACING) == expected


def with_voxel(value):
    image = IMAGE.astype(np.float32)
    image[5, 5, 5] = value
    return image


@pytest.mark.parametrize(
    ("image", "mask", "spacing", "cause"),
    [
        (IMAGE, only(SHAPE), SPACING, "mask is empty"),
        (IMAGE, MASK[1:], SPACING, r"shape \(19, 36, 40\) differs"),
        (IMAGE, MASK.astype(np.uint8), SPACING, "must be boolean"),
        (IMAGE, only(SHAPE, (3, 3, 3)), SPACING, "one voxel"),
        (IMAGE, only(SHAPE, np.s_[:2, :2, :2]), (0.1, 0.1, 0.1), "empty after resampling"),
        (IMAGE[0, 0], MASK[0, 0], SPACING, "three dimensions"),
        (IMAGE.astype(complex), MASK, SPACING, "not complex128"),
        (with_voxel(np.nan), only(SHAPE, np.s_[3:8]), SPACING, "NaN or infinite voxels inside"),
        (with_voxel(np.inf), only(SHAPE, np.s_[3:8]), SPACING, "NaN or infinite voxels inside"),
        (with_voxel(np.nan), only(SHAPE, np.s_[7:12]), SPACING, "NaN or infinite voxels near"),
        (IMAGE, MASK, (1.0, 0.0, 1.0), "spacing"),
        (IMAGE, MASK, (1.0, math.nan, 1.0), "spacing"),
        (IMAGE, MASK, (1.0, 1.0), "spacing"),
        (IMAGE, MASK, (1250.0, 700.0, 700.0), "would make"),
    ],
)
def test_bad_input_is_refused_by_cause(image, mask, spacing, cause):
    with pytest.raises(ValueError, match=cause):
        extract(image, mask, spacing)


@pytest.mark.parametrize(
    ("name", "value"),
    [("voxel_mm", value) for value in (0, -1.0, math.nan, math.inf, "1", True)]
    + [("bin_count", value) for value in (0, 2.5, 4097, None, True)],
)
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        Settings(**{name: value})


def test_settings_can_key_a_cache():
    assert len({Settings(), Settings(1, 64), Settings(None), Settings(bin_count=32)}) == 3


def test_concurrent_calls_and_a_forked_child_agree():
    inputs = IMAGE, MASK, SPACING
    expected = extract(*inputs)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: extract(*inputs), range(8))) == [expected] * 8
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(extract, inputs).get(timeout=60) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot limit the cores here")
def test_core_count_does_not_change_a_bit():
    code = """
        import os
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
        import numpy as np
        from hilum.radiomics import Settings, extract
        image = np.random.default_rng(0).normal(0, 100, (40, 60, 60)).astype(np.int16)
        print([extract(image, image > -90, (2.3, 0.7, 0.8), Settings(1.0, bins)) for bins in (64, 260)])
    """
    assert python(code.format(cores=1)) == python(code.format(cores=None))


def test_warm_up_leaves_nothing_to_compile_and_imports_stay_light():
    python("""
        import sys
        import numpy as np
        from numba.core import event
        from hilum.radiomics import PRESETS, Settings, extract, warm_up

        warm_up(PRESETS["corads"])
        image = np.random.default_rng(0).integers(-1000, 0, (10, 16, 20), np.int16)
        image.flags.writeable = False
        with event.install_recorder("numba:compiler_lock") as loads:
            for view in (image, image[::-1], image.T, image[:1]):
                for settings in (PRESETS["corads"], Settings(None, 100), Settings(2, 8)):
                    extract(view, view > -700, (2, 0.7, 0.7), settings)
        assert not loads.buffer
        assert not {"torch", "SimpleITK"} & set(sys.modules)
    """)
