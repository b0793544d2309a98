"""The recipe, on a data folder of tiny made-up cases."""

import json
import shutil

import nibabel
import numpy as np
import pytest
import torch
import typer
from typer.testing import CliRunner

from hilum.cli.train_segmenter import train_segmenter
from hilum.segmentation.denoising import Denoiser
from hilum.segmentation.masks import Lung
from hilum.segmentation.networks import UNet
from hilum.segmentation.overlap import dice
from hilum.segmentation.segmenter import Segmenter
from hilum.segmentation.training import disease, fitting, recipe, tasks, workflow
from hilum.segmentation.training.bank import SliceBank, View
from hilum.segmentation.training.cases import UNKNOWN, Kind, unpack
from hilum.segmentation.training.scores import icc
from hilum.segmentation.training.sources import read_cases
from hilum.segmentation.training.tasks import SurveyTask

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    z, y, x = np.ogrid[-10:10, -48:48, -64:64]
    lungs = ((z / 9) ** 2 + (y / 28) ** 2 + ((abs(x) - 26) / 20) ** 2 < 1) * np.where(x > 0, 1, 2)
    lesions = (lungs == Lung.LEFT) & (y > 12)
    ct = np.select([lesions, lungs > 0, (y / 42) ** 2 + (x / 58) ** 2 < 1], [-500, -850, 40], -1000)
    outlined = {"ct": ct, "lungs": lungs, "lesions": lesions}
    lobes = {"lobes": np.select([lungs == 1, lungs == 2], [1 + (z < 0), 3 + (z < 2) + (z < -2)])}
    for name, images, meta in [
        ("covid/a", outlined, {"patient_id": "twice"}),
        ("covid/b", outlined, {}),
        ("later/a", outlined, {"patient_id": "twice"}),
        ("plain/d", {"ct": ct}, {"label": "no_pneumonia"}),
        ("shapes/e", lobes, {}),
        ("shapes/f", lobes, {}),
        ("shapes/g", lobes, {"patient_id": "twice"}),
    ]:
        (folder / name).mkdir(parents=True)
        (folder / name / "meta.json").write_text(json.dumps(meta))
        for kind, array in images.items():
            image = nibabel.Nifti1Image(array.T.astype(np.int16), np.diag([-3.0, -3.0, 8.0, 1.0]))
            nibabel.save(image, folder / name / f"{kind}.nii.gz")
    return folder


@pytest.fixture(scope="module")
def scans(data, tmp_path_factory):
    return workflow.load_cases(data, tmp_path_factory.mktemp("packed"))[0]


@pytest.fixture
def batch(scans):
    torch.manual_seed(0)
    return SliceBank(scans[:1], View(1.5, (160, 224), (3, 5), 0, lesion_weight=100), CPU).draw(12)


def test_scans_of_one_patient_share_a_fold(scans):
    assert [(case.name, case.fold) for case in scans] == [
        ("covid/a", 0),
        ("covid/b", 1),
        ("later/a", 0),
        ("plain/d", 2),
    ]


def test_a_lobe_mask_stays_in_its_patients_fold(data):
    assert [case.fold for case in read_cases(data) if case.name.startswith("shapes")] == [0, 1, 0]


def test_packing_keeps_hu_and_knows_what_is_not_labelled(scans):
    assert set(np.unique(scans[0].hu)) == {-1000, -850, -500, 40}
    assert np.array_equal(scans[0].opacity == 1, scans[0].hu == -500)
    assert (scans[3].kind, scans[3].expert_slices) == (Kind.CLEAR, [])
    assert (scans[3].sides == UNKNOWN).all()


def test_labels_follow_the_warp_and_mirroring_swaps_sides(batch):
    assert batch.hu[batch.opacity == 1].median() == pytest.approx(-500, abs=1)
    x = batch.millimetres[1].expand_as(batch.hu)
    assert x[batch.sides == Lung.LEFT].quantile(0.02) > 0 > x[batch.sides == Lung.RIGHT].quantile(0.98)
    assert set(batch.sides[batch.opacity == 1].tolist()) == set(Lung)


def test_haze_lies_at_the_back_and_is_no_opacity(batch):
    before, opacity = batch.hu.clone(), batch.opacity.clone()
    batch.apply(disease.add_haze, 1)
    gain, y = batch.hu - before, batch.millimetres[0].expand_as(before)
    clear = batch.lung & (opacity == 0)
    assert gain[clear & (y > 30)].mean() > gain[clear & (y < -30)].mean() + 20 > 40
    assert torch.equal(batch.opacity, opacity)


def test_effusion_is_neither_lung_nor_opacity(batch):
    before = batch.lung
    batch.apply(disease.add_effusion, 1)
    fluid = before & ~batch.lung
    assert batch.hu[fluid].median() > -30
    assert not batch.opacity[fluid].any()


def test_the_survey_is_told_where_the_back_is(scans):
    torch.manual_seed(0)
    _, sides, back = SurveyTask(scans[:1], CPU).draw(24)
    both = [i for i, labels in enumerate(sides) if all((labels == side).sum() > 50 for side in Lung)]
    assert len(both) > 5
    for i in both:
        left, right = ((sides[i] == side).nonzero().float().mean(0) for side in Lung)
        y, x = (left - right) / (left - right).norm()
        assert back[i] @ torch.stack([x, -y]) > 0.8


class Copying:
    def __init__(self, draws=100):
        self.draws = draws

    def draw(self, count):
        self.draws -= 1
        if self.draws < 0:
            raise KeyboardInterrupt
        x = torch.randn(count, 1, 8, 8)
        return x, x

    def loss(self, logits, targets):
        return (logits - targets[0]).square().mean()


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)

    def fitted(task, name):
        torch.manual_seed(0)
        net = UNet(2, 1, 1, (8, 8))
        fitting.fit(net, task, steps=12, batch_size=4, rate=1e-3, seed=1, checkpoint=tmp_path / name)
        return net.state_dict()

    with pytest.raises(KeyboardInterrupt):
        fitted(Copying(draws=2), "broken")
    resumed, whole = fitted(Copying(draws=1), "broken"), fitted(Copying(), "whole")
    assert all(torch.equal(resumed[key], whole[key]) for key in whole)


def command(*arguments):
    app = typer.Typer()
    app.command()(train_segmenter)
    return CliRunner().invoke(
        app, [*map(str, arguments), "--length", "1e-5", "--batch", "0.01", "--device", "cpu"]
    )


def test_cross_validation_scores_only_patients_that_were_left_out(data, tmp_path, monkeypatch):
    tiny = {name: (*shape[:3], (4, 4)) for name, shape in recipe.ARCHITECTURES.items()}
    monkeypatch.setattr(recipe, "ARCHITECTURES", tiny)
    monkeypatch.setattr(workflow, "FOLDS", 1)
    seen, bank = [], tasks.SliceBank
    monkeypatch.setattr(tasks, "SliceBank", lambda cases, *rest: seen.extend(cases) or bank(cases, *rest))

    result = command(data, "--out", tmp_path, "--cross-validate")

    assert result.exit_code == 0, result.output
    assert {case.name for case in seen} == {"covid/b", "plain/d"}
    report = json.loads((tmp_path / "scores.json").read_text())
    assert set(report["scans"]) == {"covid/a", "later/a"}
    assert report["summary"]["lung_dice"]["n"] == 1
    assert report["summary"]["lobe_dice/shapes"]["n"] == 2
    assert "another recipe" in command(data, "--out", tmp_path, "--cross-validate", "--seed", 1).output


def test_a_site_fine_tunes_on_masks_named_as_hilum_writes_them(data, tmp_path, segmenter, volume, masks):
    case = shutil.copytree(data / "covid/b", tmp_path / "site/case")
    (case / "lesions.nii.gz").rename(case / "opacities.nii.gz")

    assert "or fine-tune" in command(tmp_path / "site", "--out", tmp_path / "out").output
    result = command(tmp_path / "site", "--out", tmp_path / "out", "--fine-tune")

    assert "non-commercial" in result.output
    assert unpack(tmp_path / "out/cases.npz")[0][0].kind == Kind.OUTLINED
    tuned = Segmenter("cpu", tmp_path / "out")
    assert tuned.version != segmenter.version
    assert dice(tuned.segment(volume).lungs > 0, masks.lungs > 0) > 0.95

    shutil.copytree(data / "covid/a", tmp_path / "site/another")
    assert "on other data" in command(tmp_path / "site", "--out", tmp_path / "out", "--fine-tune").output


def test_the_denoiser_is_trained_on_thin_slices_only(data, tmp_path):
    assert "3 mm or thinner" in command(data, "--out", tmp_path / "thick", "--denoiser").output
    case = shutil.copytree(data / "plain/d", tmp_path / "site/case")
    (case / "meta.json").write_text(json.dumps({"slice_thickness_mm": 1}))
    assert command(tmp_path / "site", "--out", tmp_path / "thin", "--denoiser").exit_code == 0
    assert Denoiser("cpu", tmp_path / "thin").version != Denoiser("cpu").version


@pytest.mark.parametrize(
    ("file", "replacement", "message"),
    [
        ("ct", None, "holds no case"),
        ("lungs", None, "has a lungs.nii.gz"),
        ("lesions", None, "has a lobes.nii.gz"),
        ("lungs", "shapes/e/lobes.nii.gz", "1 is the left lung"),
        ("lungs", "covid/b/meta.json", "lungs.nii.gz: "),
    ],
)
def test_unusable_data_is_refused_with_the_cause(data, tmp_path, file, replacement, message):
    path = shutil.copytree(data / "covid/b", tmp_path / "site/case") / f"{file}.nii.gz"
    path.unlink()
    if replacement:
        shutil.copy(data / replacement, path)
    result = command(tmp_path / "site", "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.output


@pytest.fixture
def case(data, tmp_path):
    return shutil.copytree(data / "covid/b", tmp_path / "case")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("lesions", lambda array, affine: (255 * array, affine), "label 255"),
        ("lesions", lambda array, affine: (array, affine * (-1, -1, 1, 1)), "not on the grid"),
        ("lesions", lambda array, affine: (array, affine * (1.5, 1.5, 1, 1)), "not on the grid"),
        ("lesions", lambda array, affine: (array[1:], affine), "not on the grid"),
        ("lungs", lambda array, affine: (array.clip(0, 1), affine), "left lung is not on that side"),
        ("lungs", lambda array, affine: ((3 - array) % 3, affine), "left lung is not on that side"),
        ("lungs", lambda array, affine: (0 * array, affine), "empty"),
        ("ct", lambda array, affine: ((array + 1000) // 5, affine), "Hounsfield"),
    ],
)
def test_an_image_that_would_teach_a_mistake_is_refused(case, file, change, message):
    image = nibabel.load(path := case / f"{file}.nii.gz")
    nibabel.save(nibabel.Nifti1Image(*change(np.asarray(image.dataobj), image.affine)), path)
    with pytest.raises(ValueError, match=f"{path.name}: .*{message}"):
        list(read_cases(case))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("opacities.nii.gz", "keep one"),
        ("opacities.nii", "must be named opacities.nii.gz"),
        ("Tumor.nii.gz", "must be named tumour.nii.gz"),
        ("../lesions.nii.gz", "no ct.nii.gz"),
    ],
)
def test_no_mask_is_skipped_quietly(case, name, message):
    shutil.copy(case / "lesions.nii.gz", case / name)
    with pytest.raises(ValueError, match=message):
        list(read_cases(case.parent))


@pytest.mark.parametrize(
    "text", ["{bad", "[]", '{"slice_thickness_mm": "thin"}', '{"expert_lung_slices": [20]}']
)
def test_wrong_notes_are_named(case, text):
    (case / "meta.json").write_text(text)
    with pytest.raises(ValueError, match=r"meta\.json: "):
        list(read_cases(case))


def test_notes_are_read_as_people_write_them(case):
    notes = '{"patient_id": 7, "note": null, "slice_thickness_mm": "1.0", "expert_lung_slices": null}'
    (case / "meta.json").write_text(notes, "utf-8-sig")
    (scan,) = read_cases(case)
    assert (scan.patient, scan.thin, len(scan.expert_slices)) == ("7", True, 20)


def test_icc_counts_bias_as_disagreement():
    # By hand: the mean squares are 5 between patients and 5 × 2² / 2 between raters, with no error.
    assert icc([1, 2, 3, 4, 5], [3, 4, 5, 6, 7]) == pytest.approx(5 / (5 + 2 * 10 / 5))
    assert icc([1, 2, 4], [1, 2, 4]) == pytest.approx(1)
