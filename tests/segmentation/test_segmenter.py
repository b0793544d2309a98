"""The whole segmenter on the synthetic chest, which no network was trained on."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from hilum.phantom import LESIONS, Lesion, chest
from hilum.segmentation import networks
from hilum.segmentation import segmenter as segmenter_module
from hilum.segmentation.masks import Lobe, Lung, Opacity
from hilum.segmentation.networks import WEIGHTS, UNet, weight_file
from hilum.segmentation.overlap import dice
from hilum.segmentation.segmenter import Segmenter
from hilum.segmentation.survey import survey
from tests.segmentation.volumes import millilitres, percent, turn, volume_of


def assert_alike(found, expected, labels, least):
    assert min(dice(found == label, expected == label) for label in labels) > least


def around(point, volume):
    x, y, z, _ = np.linalg.solve(volume.affine, [*point, 1]).round().astype(int)
    return np.s_[z, y - 3 : y + 4, x - 3 : x + 4]


def test_masks_keep_their_contract(volume, masks):
    for labels in (masks.lungs, masks.lobes, masks.opacities):
        assert (labels.shape, labels.dtype, labels.flags.c_contiguous) == (volume.hu.shape, np.uint8, True)
    assert set(np.unique(masks.lobes)) == {0, *Lobe}
    assert np.array_equal(np.array([0, *(lobe.lung for lobe in Lobe)])[masks.lobes], masks.lungs)
    assert masks.lungs[masks.opacities > 0].all()


def test_lungs_hold_the_aerated_tissue_and_not_the_trachea(volume, masks):
    body = np.stack([ndimage.binary_fill_holes(plane) for plane in volume.hu > -400])
    aerated = ndimage.binary_erosion(body & (volume.hu < -700), np.ones((1, 3, 3)))
    trachea = aerated & (ndimage.uniform_filter(volume.hu, (1, 3, 3)) < -975)
    assert masks.lungs[aerated & (volume.hu > -930)].astype(bool).mean() > 0.98
    assert masks.lungs[trachea].astype(bool).mean() < 0.02
    assert not masks.lungs[~body].any()


def test_sides_and_lobes_lie_where_they_belong(masks):
    z, y, x = np.transpose(ndimage.center_of_mass(masks.lobes > 0, masks.lobes, list(Lobe)))
    z, y, x = (dict(zip(Lobe, axis, strict=True)) for axis in (z, y, x))
    assert x[Lobe.LEFT_UPPER] > masks.lobes.shape[2] / 2 > x[Lobe.RIGHT_UPPER]
    assert z[Lobe.LEFT_UPPER] > z[Lobe.LEFT_LOWER]
    assert z[Lobe.RIGHT_UPPER] > max(z[Lobe.RIGHT_MIDDLE], z[Lobe.RIGHT_LOWER])
    assert y[Lobe.RIGHT_MIDDLE] < y[Lobe.RIGHT_LOWER]


def test_lesions_are_found_and_typed(volume, masks):
    for lesion in LESIONS:
        assert masks.opacities[around(lesion.centre, volume)].astype(bool).mean() > 0.9
    faint, dense = LESIONS[-1], max(LESIONS, key=lambda lesion: lesion.hu)
    assert np.median(masks.opacities[around(faint.centre, volume)]) == Opacity.GROUND_GLASS
    assert np.median(masks.opacities[around(dense.centre, volume)]) == Opacity.CONSOLIDATION


def test_clear_lungs_stay_clear(segmenter):
    assert percent(segmenter.segment(chest([], pixel_mm=1.5, step_mm=5))) < 0.3


def test_dense_consolidation_at_the_pleura_stays_in_the_lung(segmenter):
    lesion = Lesion((-85, 62, 110), 36, -10)
    volume = chest([lesion], pixel_mm=1.5, step_mm=5, span_mm=(60, 170))
    assert (segmenter.segment(volume).opacities[around(lesion.centre, volume)] == Opacity.CONSOLIDATION).all()


@pytest.mark.parametrize("degrees", [37, 90, 180, 250])
def test_sides_and_lobes_follow_a_rolled_patient(segmenter, volume, masks, degrees):
    found = segmenter.segment(volume_of(turn(volume.hu, degrees, 1, -1000), volume.spacing))
    assert_alike(found.lungs, turn(masks.lungs, degrees), Lung, 0.97)
    assert_alike(found.lobes, turn(masks.lobes, degrees), Lobe, 0.8)
    assert percent(found) == pytest.approx(percent(masks), abs=1)


def test_oblong_pixels_and_lungs_in_the_corner_of_a_wide_field(segmenter, volume, masks):
    def moved(array, fill):
        return np.pad(array.repeat(2, axis=2), ((0, 0), (0, 150), (411, 0)), constant_values=fill)

    found = segmenter.segment(volume_of(moved(volume.hu, -1024), (5, 1.5, 0.75)))
    assert_alike(found.lungs, moved(masks.lungs, 0), Lung, 0.98)


@pytest.mark.parametrize(("pixel_mm", "step_mm"), [(3.0, 8.0), (2.0, 0.8)])
def test_volumes_do_not_depend_on_the_grid(segmenter, volume, masks, pixel_mm, step_mm):
    other = chest(pixel_mm=pixel_mm, step_mm=step_mm)
    found = segmenter.segment(other)
    assert millilitres(found.lungs, other) == pytest.approx(millilitres(masks.lungs, volume), rel=0.03)
    assert percent(found) == pytest.approx(percent(masks), abs=1.5)


@pytest.mark.parametrize(("span_mm", "step_mm"), [((90, 200), 1.0), ((140, 150), 5.0), ((140, 140.7), 0.4)])
def test_cut_lungs_reach_the_end_slices(segmenter, span_mm, step_mm):
    volume = chest(pixel_mm=2, step_mm=step_mm, span_mm=span_mm)
    lungs = segmenter.segment(volume).lungs
    for end in (0, -1):
        assert all((lungs[end] == side).sum() * 4 > 5000 for side in Lung)  # square millimetres


@pytest.mark.parametrize("side", Lung)
def test_a_single_lung_keeps_its_side(segmenter, volume, masks, side):
    removed = ndimage.binary_dilation((masks.lungs > 0) & (masks.lungs != side), iterations=2)
    removed &= masks.lungs != side
    found = segmenter.segment(volume_of(np.where(removed, 20, volume.hu), volume.spacing))
    assert dice(found.lungs == side, masks.lungs == side) > 0.97
    assert set(np.unique(found.lungs)) == {0, side}


def test_gas_far_from_the_chest_is_left_out(segmenter, volume, masks):
    belly = np.repeat(volume.hu[:1], 100, axis=0)
    _, y, x = np.ogrid[:1, :256, :256]
    belly[20:50, ((np.hypot(y - 100, x - 85) < 22) | (np.hypot(y - 110, x - 170) < 16))[0]] = -990
    found = segmenter.segment(volume_of(np.concatenate([belly, volume.hu]), volume.spacing))
    assert not found.lungs[:100].any()
    assert_alike(found.lungs[100:], masks.lungs, Lung, 0.99)


def test_a_chest_shaped_phantom_full_of_air_does_not_pass_for_lung(segmenter, volume, masks):
    hollow = np.where(ndimage.binary_dilation(masks.lungs), -1000, np.where(volume.hu > -400, 120, -1000))
    noise = np.random.default_rng(0).normal(0, 8, hollow.shape)
    found = segmenter.segment(volume_of(hollow + noise, volume.spacing))
    assert found.doubts or not found.lungs.any()


@pytest.mark.parametrize("hu", [-1024, -850, 0, 3000])
def test_a_uniform_volume_has_no_lung(segmenter, hu):
    found = segmenter.segment(volume_of(np.full((12, 128, 160), hu), (5, 2, 2)))
    assert found.lungs.shape == (12, 128, 160)
    assert not any(labels.any() for labels in (found.lungs, found.lobes, found.opacities))


def test_lungs_that_the_survey_underrates_are_not_cut(segmenter, volume, masks, monkeypatch):
    def short_sighted(*arguments):
        found = survey(*arguments)
        middle = found.points.mean(axis=0)
        return replace(
            found, points=middle + 0.7 * (found.points - middle), first_slice=found.first_slice + 8
        )

    monkeypatch.setattr(segmenter_module, "survey", short_sighted)
    assert_alike(segmenter.segment(volume).lungs, masks.lungs, Lung, 0.99)


def test_repeatable_from_any_thread_on_any_number_of_cores(segmenter, volume, masks):
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(segmenter.segment, [volume] * 2))
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    for found in results:
        assert np.array_equal(found.lobes, masks.lobes)
        assert np.array_equal(found.opacities, masks.opacities)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
    ],
)
def test_float32_on_each_device_agrees_with_the_cpu(volume, masks, monkeypatch, device):
    monkeypatch.setattr(networks, "cpu_has_bfloat16", lambda: False)
    found = Segmenter(device).segment(volume)
    assert_alike(found.lungs, masks.lungs, Lung, 0.998)
    assert_alike(found.lobes, masks.lobes, Lobe, 0.98)
    assert dice(found.opacities > 0, masks.opacities > 0) > 0.98


def test_the_version_follows_the_weights(segmenter, tmp_path):
    shutil.copytree(WEIGHTS, tmp_path, dirs_exist_ok=True)
    assert Segmenter("cpu", tmp_path).version == segmenter.version
    net = UNet.load(weight_file(tmp_path, "lobes"))
    net.head.bias.data += 1
    net.save(weight_file(tmp_path, "lobes"))
    assert Segmenter("cpu", tmp_path).version != segmenter.version


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:99", "cpu:0", ""])
def test_a_device_that_does_not_exist_is_refused(device):
    with pytest.raises(ValueError, match="device"):
        Segmenter(device)


def test_the_labels_can_be_imported_without_torch():
    code = "import sys, hilum.segmentation.masks; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
