"""Choosing a segmenter, and the adapters of other projects'."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
import torch
from scipy import ndimage

from hilum.imaging.volume import Volume
from hilum.segmentation.adapters.merging import with_lungs
from hilum.segmentation.masks import Lobe, Lung
from hilum.segmentation.networks import WEIGHTS
from hilum.segmentation.registry import load_segmenter


def install(folder, name, version, entry_points=""):
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(entry_points)


@pytest.fixture
def stranger(tmp_path, monkeypatch):
    """A package with a segmenter that returns whatever the test sets."""
    made = SimpleNamespace(version="7", segment=lambda volume: made.masks)
    install(
        tmp_path, "stranger", "1", "[hilum.segmenters]\nstranger = stranger:make\nhilum = stranger:make\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "stranger", SimpleNamespace(make=lambda device: made))
    return made


def test_another_package_adds_a_segmenter_but_cannot_replace_ours(stranger, segmenter, volume, masks):
    stranger.masks = masks
    assert load_segmenter("stranger").segment(volume) is masks
    assert load_segmenter("stranger").version == "stranger 7"
    assert load_segmenter("hilum", "cpu").version == segmenter.version


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [
        ("lungs", np.transpose, "of shape"),
        ("lobes", np.int64, "int64"),
        ("opacities", lambda labels: 3 * labels, "unknown label"),
        ("lungs", lambda labels: (3 - labels) % 3, "their own side"),
        ("opacities", np.ones_like, "outside the lungs"),
    ],
)
def test_masks_that_break_the_contract_are_refused(stranger, volume, masks, field, change, message):
    stranger.masks = replace(masks, **{field: change(getattr(masks, field))})
    with pytest.raises(ValueError, match=message):
        load_segmenter("stranger").segment(volume)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("nnunet", "Choose from hilum, lungmask"),
        ("hilum:no/such/folder", "not at no/such/folder"),
        (f"hilum:{WEIGHTS.parent}", "survey.safetensors cannot be read"),
        ("totalsegmentator", r"extra \[totalsegmentator\]"),
    ],
)
def test_a_choice_that_cannot_be_loaded_says_why(choice, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "totalsegmentator", None)
    monkeypatch.delitem(sys.modules, "hilum.segmentation.adapters.totalsegmentator", raising=False)
    with pytest.raises(ValueError, match=message):
        load_segmenter(choice, "cpu")


def test_other_lungs_take_our_lobes_and_are_doubted_if_they_differ_much(volume, masks):
    wider = ndimage.grey_dilation(masks.lungs, (1, 3, 3))
    merged = with_lungs(masks, wider, volume)
    assert merged.fault(volume.hu.shape) is None
    assert np.array_equal(merged.lungs, wider)
    assert (merged.lobes == masks.lobes)[masks.lungs > 0].mean() > 0.99
    assert not merged.doubts
    assert "disagree" in with_lungs(masks, (3 - masks.lungs) % 3, volume).doubts[0]


@pytest.mark.parametrize(
    ("classes", "label", "lung", "lobe"), [(3, 1, Lung.RIGHT, None), (6, 4, Lung.RIGHT, Lobe.RIGHT_MIDDLE)]
)
def test_lungmask_runs_and_its_labels_are_translated(tmp_path, volume, classes, label, lung, lobe):
    """Its real network, with random weights and a bias that makes it answer one label everywhere."""
    resunet = pytest.importorskip("lungmask.resunet")
    net = resunet.UNet(n_classes=classes, padding=True, depth=5, up_mode="upsample", batch_norm=True)
    net.last.bias.data[label] = 100
    torch.save(net.state_dict(), tmp_path / "random.pth")
    part = Volume(volume.hu[30:31], volume.affine)

    masks = load_segmenter(f"lungmask:{tmp_path / 'random.pth'}", "cpu").segment(part)

    assert set(np.unique(masks.lungs)) == {0, lung}
    assert lobe is None or set(np.unique(masks.lobes)) == {0, lobe}
    assert masks.doubts


def test_totalsegmentator_gets_ras_and_no_usage_reports(tmp_path, monkeypatch, volume, masks):
    """A stand-in for the package, with the label numbers of its release 2.18. It answers by position."""
    names = (
        "upper_lobe_left",
        "lower_lobe_left",
        "upper_lobe_right",
        "middle_lobe_right",
        "lower_lobe_right",
    )
    classes = {5: "liver"} | {number: f"lung_{name}" for number, name in enumerate(names, 10)}
    settings = {}

    def totalsegmentator(image, ml, roi_subset, device, quiet):
        assert (ml, device, settings) == (True, "cpu", {"send_usage_stats": False})
        assert nibabel.aff2axcodes(image.affine) == ("L", "P", "S")
        assert np.array_equal(image.dataobj, volume.hu.T)
        return nibabel.Nifti1Image(np.where(masks.lobes, masks.lobes + 9, 5).astype(np.uint8).T, image.affine)

    package = SimpleNamespace(
        config=SimpleNamespace(setup_totalseg=lambda: None, set_config_key=settings.__setitem__),
        map_to_binary=SimpleNamespace(class_map={"total": classes}),
        python_api=SimpleNamespace(totalsegmentator=totalsegmentator),
    )
    install(tmp_path, "totalsegmentator", "2.18.0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "totalsegmentator", package)

    found = load_segmenter("totalsegmentator", "cpu").segment(volume)

    assert np.array_equal(found.lobes, masks.lobes)
    assert np.array_equal(found.opacities, masks.opacities)
