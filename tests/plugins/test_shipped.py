from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum import Finding, Study
from hilum.analysis.study import Acquisition
from hilum.imaging.volume import Volume
from hilum.phantom import CLINICAL, Lesion
from hilum.phantom.anatomy import BLOOD, CONSOLIDATION, GROUND_GLASS
from hilum.segmentation.masks import Lobe
from hilum.sheets.table import read_table
from hilum.testing import check_plugin, phantom_study
from hilum_corads import category_of, corads
from hilum_corads.signs import Signs
from hilum_diagnosis import diagnosis
from hilum_severity import severity
from hilum_severity.risk import extent_grade, risk_by_lassau
from tests.support.analyses import masks_of, study_of, study_with

AT_THE_PLEURA = [Lesion((side * 112, 20, z), 22, GROUND_GLASS) for side in (-1, 1) for z in (75, 135)]
PATTERNS = {
    "clear": ([], 1, None),
    "lobar": ([Lesion((-75, 55, 90), 42, CONSOLIDATION)], 2, "more like another pneumonia"),
    "one focus": ([Lesion((-112, 20, 110), 28, GROUND_GLASS)], 3, "indeterminate"),
    "one lung": (AT_THE_PLEURA[:2], 4, "indeterminate"),
    "typical": (AT_THE_PLEURA, 5, "typical of COVID-19"),
}


def changed(study, hu=None, masks=None):
    volume = Volume(study.hu if hu is None else hu.astype(np.int16), study.volume.affine)
    return study_of(volume, masks or study.masks)


@pytest.mark.parametrize("plugin", [diagnosis, corads, severity], ids=lambda each: each.name)
def test_each_keeps_the_contract_and_names_its_basis(plugin):
    check_plugin(plugin)
    finding = plugin(phantom_study())
    assert finding.basis.startswith(("Rule", "Trained model"))
    assert finding.reasons


@pytest.mark.parametrize("name", PATTERNS)
def test_drawn_patterns_get_their_category(name):
    lesions, category, pattern = PATTERNS[name]
    study = phantom_study(lesions)
    graded, diagnosed = corads(study), diagnosis(study)
    assert (graded.values()["category"], graded.flag) == (category, category >= 4)
    assert "estimate" in graded.label
    assert "crazy paving" in graded.reasons[-1]
    assert (diagnosed.values().get("pattern"), diagnosed.flag) == (pattern, bool(lesions))


def test_several_small_rounded_foci_are_not_lost_below_the_limit():
    study = phantom_study(
        [each._replace(radius=9, centre=(each.centre[0] * 1.07, *each.centre[1:])) for each in AT_THE_PLEURA]
    )
    assert (study.opacities.ml < 15, corads(study).flag) == (True, True)


@given(st.builds(Signs))
def test_signs_give_a_category_from_1_to_5_and_5_needs_both_obligatory_features(signs):
    category, _ = category_of(signs)
    assert 1 <= category <= 5
    assert category < 5 or (signs.ground_glass and signs.near_pleura and signs.multifocal and signs.bilateral)


def test_a_focus_is_measured():
    lobes = np.zeros((40, 40, 40), np.uint8)
    lobes[2:38, 2:38, 2:38], lobes[2:8, 2:38, 2:38] = 1, 2
    z, y, x = np.indices(lobes.shape)
    ball, band = np.hypot(np.hypot(z - 20, y - 20), x - 20) <= 6, (z == 30) & (y == 2)
    volume = Volume(np.zeros(lobes.shape, np.int16), np.diag([2.5, 2.5, 2.5, 1]))
    big, thin = study_of(volume, masks_of(lobes, np.uint8(ball + 2 * band))).foci
    assert (big.ml, big.roundness) == (pytest.approx(14.1, rel=0.05), pytest.approx(1, abs=0.05))
    assert (big.pleura_mm, big.fissure_mm) == (pytest.approx(29, abs=2), pytest.approx(15, abs=2))
    assert (big.lobe, big.consolidation_share, big.peripheral_share) == (Lobe.LEFT_UPPER, 0, 0)
    assert (thin.consolidation_share, thin.peripheral_share, thin.roundness < 0.1) == (1, 1, True)


def test_what_cannot_be_read_is_category_0_and_never_negative():
    study = phantom_study(())
    lobes = study.masks.lobes.copy()
    lobes[::4, :90] = 0
    faults = {
        "incomplete": phantom_study((), one_lung=True),
        "noise": changed(study, study.hu + np.random.default_rng(0).normal(0, 260, study.hu.shape)),
        "breathing": changed(study, masks=masks_of(lobes, study.masks.opacities)),
    }
    for cause, each in faults.items():
        finding = corads(each)
        assert (finding.values()["category"], finding.abstains) == (0, True)
        assert cause in finding.reasons[0]
    assert diagnosis(faults["incomplete"]).value == "not assessed"
    assert "risk" not in severity(faults["incomplete"]).details


def test_corads_on_a_contrast_scan_is_marked():
    study = phantom_study()
    enhanced = changed(study, study.hu + 200 * (np.abs(study.hu - BLOOD) < 40))
    assert corads(enhanced).values()["outside_definition"] == "contrast"
    assert "outside_definition" not in corads(study).details
    assert not phantom_study(acquisition=Acquisition(5, contrast_agent=True)).contrast  # the plain phase


@pytest.mark.parametrize(
    ("percents", "score", "grade", "flag", "urgent"),
    [
        ([0, 0, 0, 0, 0], 0, "CT-0", False, False),
        ([0.9, 0, 0, 0, 0.9], 0, "CT-0", False, False),
        ([4.9, 0, 0, 0, 0], 1, "CT-1", False, False),
        ([5, 25, 0, 0, 1], 5, "CT-1", True, False),
        ([0, 0, 26, 49, 50], 9, "CT-2", True, False),
        ([51, 75, 0, 0, 0], 8, "CT-3", True, True),
        ([76, 100, 100, 100, 100], 25, "CT-4", True, True),
    ],
)
def test_severity_follows_the_published_scales(percents, score, grade, flag, urgent):
    finding = severity(study_with(percents))
    assert finding.value == pytest.approx(np.mean(percents))
    assert (finding.details["score"].value, finding.details["grade"].value) == (score, grade)
    assert (finding.flag, finding.urgent) == (flag, urgent)


def test_one_large_focus_raises_the_flag_in_large_lungs():
    flags = [severity(study_with([percent, 0, 0, 0, 0], voxel_mm=10)).flag for percent in (2.4, 2.6)]
    assert flags == [False, True]


def test_lassaus_equation_and_what_it_lacks():
    assert risk_by_lassau(2, CLINICAL) == pytest.approx(0.231468, abs=1e-6)
    assert [extent_grade(each) for each in (1, 9.9, 10, 25, 26, 51, 76)] == [1, 1, 2, 2, 3, 4, 5]
    parts = study_with([15] * 5).parts()[:-1]
    whole, some = (severity(Study(*parts, known)) for known in (CLINICAL, {"age": 62, "spo2": 95}))
    assert whole.values()["clinical_risk"] == pytest.approx(23.1468, abs=1e-3)
    assert all("if COVID-19 is confirmed" in whole.details[key].label for key in ("risk", "clinical_risk"))
    assert "published equation" in whole.basis
    assert ("clinical_risk" in some.details, some.reasons[-1]) == (
        False, "Missing for the clinical risk: sex, platelets, urea."
    )  # fmt: skip


def test_the_risk_from_extent_matches_its_table(shared):
    table = read_table(shared / "tables/chassagnon2021/clinical.csv")
    extent, severe = table["Disease_extent"].numbers, table["severe"].numbers
    for percent in (10, 40):
        observed = severe[np.abs(extent - percent) < percent / 3].mean()
        assert severity(study_with([percent] * 5)).values()["risk"] == pytest.approx(100 * observed, abs=6)


def test_each_switches_to_a_sites_model():
    def with_site(plugin, value, **fields):
        return replace(plugin, site_model=lambda _: Finding("Site", value, basis="Trained model", **fields))(
            study
        )

    study = phantom_study(())
    assert with_site(diagnosis, 0.7, flag=True) == Finding("Site", 0.7, flag=True, basis="Trained model")
    assert with_site(corads, "CO-RADS 4").values()["category"] == 4
    with pytest.raises(ValueError, match="grades 1 to 5"):
        with_site(corads, "6")
    risky, silent = (
        with_site(severity, 0.7, probability=0.7, flag=True),
        with_site(severity, "no", abstains=True),
    )
    assert (risky.values()["site_risk"], risky.flag, risky.values()["score"]) == (70, True, 0)
    assert (silent.abstains, silent.values()["score"]) == (True, 0)
