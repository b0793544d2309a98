import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from hilum.analysis.measurements import measure
from hilum.imaging.volume import Volume
from hilum.segmentation.masks import Lobe, Lung
from tests.support.analyses import masks_of, random_masks
from tests.support.scans import noise


@settings(max_examples=25)
@given(
    shape=st.tuples(*[st.integers(4, 12)] * 3),
    spacing=st.tuples(*[st.floats(0.4, 8)] * 3),
    seed=st.integers(0, 99),
    density=st.floats(0, 0.3),
)
def test_measurements_agree_with_plain_numpy(shape, spacing, seed, density):
    volume, drawn = noise(shape, spacing, seed), random_masks(shape, seed)
    masks = masks_of(drawn.lobes, drawn.opacities * (np.random.default_rng(seed).random(shape) < density))
    measured, ml = measure(volume, masks), np.prod(spacing) / 1000
    lungs, opaque = masks.lungs > 0, masks.opacities > 0
    regions = [(measured.total, lungs)]
    regions += [(measured.lungs[lung], masks.lungs == lung) for lung in Lung]
    regions += [(measured.lobes[lobe], masks.lobes == lobe) for lobe in Lobe]
    for extent, region in regions:
        assert extent.ml == pytest.approx(region.sum() * ml)
        assert extent.consolidation_ml == pytest.approx((masks.opacities[region] == 2).sum() * ml)
        if region.any():
            assert extent.opacity_percent == pytest.approx(100 * opaque[region].mean())
            assert extent.mean_hu == pytest.approx(volume.hu[region].mean())
    assert sum(measured.hu_bands.values()) == pytest.approx(measured.total.opacity_percent)
    band = opaque & (volume.hu >= -570) & (volume.hu < -470)
    assert measured.hu_bands["-570 to -470"] == pytest.approx(100 * band.sum() / lungs.sum())
    lesions, _ = ndimage.label(opaque, np.ones((3, 3, 3)))
    assert measured.lesion_count == (np.bincount(lesions.ravel())[1:] * ml >= 0.1).sum()


def test_a_lobe_that_is_not_seen_has_no_share_rather_than_zero():
    lobes = np.ones((2, 2, 2), np.uint8)
    measured = measure(Volume(np.zeros(lobes.shape, np.int16), np.eye(4)), masks_of(lobes, 0 * lobes))
    assert measured.lobes[Lobe.LEFT_UPPER].opacity_percent == 0
    assert measured.lobes[Lobe.LEFT_LOWER].opacity_percent is None
