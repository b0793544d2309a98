import shutil
import threading
from contextlib import suppress
from pathlib import Path

import nibabel
import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import hilum
from hilum.analysis.edits import edited
from hilum.analysis.extraction import Provenance, feature_row
from hilum.analysis.setup import Setup
from hilum.bundles.bundle import About, Bundle
from hilum.bundles.roster import roster
from hilum.cli import app
from hilum.cohort import extract
from hilum.imaging.nifti import RAS_LPS
from hilum.modelling.freezing import freeze
from hilum.modelling.recipe import Extract
from hilum.node.demo import free_port
from hilum.phantom.series import save_series
from hilum.sheets.table import read_table
from tests.modelling.tables import arrays, recipe, searched
from tests.support.programs import until
from tests.support.scans import chest_images, small_chest

pytestmark = pytest.mark.usefixtures("by_rule")

EXTRACTION = Extract(
    regions=("opacities",), radiomics={"featureClass": {"firstorder": ["Mean", "Maximum"]}}, measurements=True
).resolve()
MEAN, PERCENT = "opacities_original_firstorder_Mean", "measured_opacity_percent"


def save(array, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array.T, RAS_LPS @ small_chest().affine), path)
    return path


@pytest.fixture(scope="module")
def study(by_rule, tmp_path_factory):
    return study_of(small_chest().hu, tmp_path_factory.mktemp("study"))


def study_of(hu, folder):
    return hilum.analyse(
        save(hu, folder / "ct.nii"), segmenter="rule", device="cpu", plugins=[]
    ).analysis.study


def test_a_cohort_with_faults_in_it_survives_a_dead_worker_and_resumes(tmp_path, study):
    root, out = tmp_path / "cohort", tmp_path / "table.parquet"
    for name in ("007", "again"):
        save_series(chest_images(PatientID="P1"), root / name)
    for name in ("edited", "misfit", "unlabelled"):
        save(small_chest().hu, root / name / "ct.nii")
    half = study.masks.opacities * (study.masks.lungs == 1)
    save(half, root / "edited/opacities.nii.gz")
    save(half[1:], root / "misfit/opacities.nii.gz")
    save(small_chest().hu[:5], root / "short.nii")
    stray = save(half, root / "masks/7_lungs_edited.nii")
    ids = ["7", "again", "edited", "misfit", "short", "=gone"]
    (root / "labels.csv").write_text(
        "Cohort;;\nID;Sick;CRP\n" + "".join(f"{each};yes;<0,5\n" for each in ids)
    )

    def kill_a_busy_worker():
        until(lambda: list(filter(busy, psutil.Process().children())))[0].kill()

    def busy(process):
        with suppress(OSError):
            return any(
                "/cohorts/" in str(each.readlink()) for each in Path(f"/proc/{process.pid}/fd").iterdir()
            )

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    summary = extract(root, out=out, recipe=EXTRACTION, jobs=2)
    killer.join()
    assert (summary.extracted, summary.reused, summary.edited, summary.unlabelled) == (3, 0, 1, 1)
    assert [each[:2] for each in summary.left_out] == [
        ("misfit", "failed"),
        ("short", "declined"),
        ("=gone", "failed"),
    ]
    assert summary.unused_masks == [stray]
    assert "opacities.nii.gz: It is not on the grid" in summary.left_out[0][2]
    assert "'=gone,failed," in (tmp_path / "table.failed.csv").read_text()

    table, own = read_table(out), feature_row(study, EXTRACTION)
    assert (table["id"].texts, table["hilum_patient"].texts) == (ids[:3], ["7", "7", "edited"])
    assert (table["sick"].texts[0], table["crp"].numbers[0]) == ("yes", 0.5)
    assert table[MEAN].numbers.tolist() == [own[MEAN], own[MEAN], pytest.approx(study.hu[half > 0].mean())]
    assert table[f"automatic_{PERCENT}"].numbers[2] == own[PERCENT] > table[PERCENT].numbers[2]

    shutil.rmtree(root / "misfit")
    assert extract(root, out=out.with_suffix(".csv"), recipe=EXTRACTION).reused == 3
    assert read_table(out.with_suffix(".csv"))[MEAN].numbers.tolist() == table[MEAN].numbers.tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out t.xlsx", "ends in .parquet or .csv"),
        ("--out t.csv --labels t.csv", "is the label sheet"),
        ("--out t.csv --labels twice.csv", "'a' is a duplicate of line 2"),
        ("--out t.csv --labels twice.csv --id nr", "no column 'nr'"),
        ("--out t.csv --recipe covid", "no recipe 'covid'"),
        ("--out t.csv --masks cohort", "no folder that is named after a case"),
        ("--out t.csv --broker redis://127.0.0.1:{port}", "broker cannot be reached"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cohort").mkdir()
    (tmp_path / "cohort/a.nii").touch()
    (tmp_path / "twice.csv").write_text("id,sick\na,1\na,0\n")
    result = CliRunner().invoke(app, ["extract", "cohort", *arguments.format(port=free_port()).split()])
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr


def test_a_drawn_opacity_becomes_lung_and_an_effusion_does_not(study, tmp_path):
    drawn = np.zeros_like(study.masks.lungs)
    z, y = 30, 110
    edge = np.flatnonzero(study.masks.lungs[z, y] == 1).max()
    drawn[z, y, edge - 3 : edge + 4], drawn[z, y, edge + 4] = 3, 4
    masks = edited(study, {"opacities": save(drawn, tmp_path / "o.nii")}).masks
    assert masks.fault(drawn.shape) is None
    assert masks.lungs[z, y, edge + 3 : edge + 5].tolist() == [1, 0]
    assert masks.opacities[z, y, [edge - 3, edge + 3, edge + 4]].tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match=r"l\.nii: The label of the left lung is not on that side"):
        edited(study, {"lungs": save(np.uint8([0, 2, 1])[study.masks.lungs], tmp_path / "l.nii")})


def model_around(
    row, path, *, shift=0.0, segmenter="rule 1", classes=2, second="opacities_original_firstorder_Maximum"
):
    """A bundle whose training patients lie around these values."""
    names = [MEAN, second]
    x, y = arrays(columns=2, classes=classes)
    x = (x - x[y == classes - 1].mean(axis=0)) / x.std(axis=0) + [row[name] + shift for name in names]
    provenance = Provenance.of(EXTRACTION, segmenter)
    facts = {
        "method": "",
        "validation": "AUC 0.9",
        "patients": 90,
        "clinical": {"CRP (mg/dL)": ("crp", 10)},
        "recipe": {},
        "univariate": {},
    }
    about = About(hilum="0", flagged=("1",), provenance=provenance, **facts)
    Bundle(freeze(searched(recipe(), x, y, "ordinal"), names), about, "").save(path)
    return hilum.load_model(path)


def test_a_model_named_after_a_plugin_goes_to_it_with_clinical_values_in_its_tables_units(study, tmp_path):
    row, path = feature_row(study, EXTRACTION) | {"CRP (mg/dL)": 8}, tmp_path / "severity.hilum"
    version = model_around(row, path, second="CRP (mg/dL)").version
    severity = roster(Setup(files=(path,)))[-1]
    known, unknown = (severity(hilum.Study(*study.parts()[:-1], values)) for values in ({"crp": 80}, {}))
    assert (severity.version, known.values()["site_risk"] > 50) == (f"1.1+{version}", True)
    assert any("CRP (mg/dL) (8) " in each for each in known.reasons)
    assert unknown.reasons[-1].startswith("Missing: CRP (mg/dL).")


def test_a_served_model_explains_itself_abstains_and_checks_its_segmenter(study, tmp_path):
    row, path = feature_row(study, EXTRACTION), tmp_path / "My Model.hilum"
    model = model_around(row, path)
    finding = model(study)
    assert (model.name, finding.label, finding.flag) == ("my_model", "Probability of y = 1", True)
    assert finding.basis == "Trained model, on 90 patients; AUC 0.9"
    assert any(
        f"{MEAN} ({row[MEAN]:.4g}) raises the probability of y = 1" in each for each in finding.reasons
    )
    graded = model_around(row, path, classes=3)(study)
    assert (graded.value, graded.flag, "1 or higher has a probability" in graded.reasons[-1]) == (
        "2",
        True,
        True,
    )

    far = model_around(row, path, shift=100)(study)
    assert (far.value, far.flag, far.abstains) == ("not assessed", False, True)
    clear = model(study_of(small_chest(()).hu, tmp_path))
    assert (clear.value, clear.flag, clear.abstains) == ("not applicable", False, False)
    assert "segmenter version old, not rule 1" in model_around(row, path, segmenter="old").answer(study).error
