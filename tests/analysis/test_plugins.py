import sys
from dataclasses import replace

import numpy as np
import pytest

from hilum import Finding, Priority, plugin
from hilum.analysis.findings import Answer, priority_of
from hilum.analysis.plugins import installed_plugins
from hilum.imaging.volume import Volume
from hilum_severity import severity
from tests.support.analyses import masks_of, result_of, study_of
from tests.support.programs import install_plugins
from tests.support.scans import noise_images, one_series


def study_with(percents, voxel_mm=1):
    """Five equal lobes, from left upper to right lower, with these shares of ground glass."""
    lobes = np.repeat(np.arange(1, 6, dtype=np.uint8), 1000).reshape(5, 10, 100)
    opacities = (np.arange(1000) < 10 * np.c_[percents]).astype(np.uint8).reshape(lobes.shape)
    return study_of(
        Volume(np.full(lobes.shape, -600, np.int16), np.diag([*[voxel_mm] * 3, 1])),
        masks_of(lobes, opacities),
    )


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
    assert [severity(study_with([percent, 0, 0, 0, 0], voxel_mm=10)).flag for percent in (2.4, 2.6)] == [
        False,
        True,
    ]


def overwrite(study):
    study.hu[0] = 0


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda study: 1 / 0, "ZeroDivisionError"),
        (lambda study: sys.exit("no weights"), "no weights"),
        (lambda study: None, "it returned NoneType, not a Finding"),
        (lambda study: Finding("Share", float("nan")), "finite number"),
        (lambda study: Finding("x" * 65, 1), "1 to 64 characters"),
        (overwrite, "read-only"),
    ],
)
def test_a_plugin_that_fails_says_why_and_gives_no_finding(function, cause, caplog):
    answer = plugin(name="faulty", version="1")(function).answer(study_with([0] * 5))
    assert answer.finding is None
    assert cause in answer.error
    assert "The plugin faulty failed" in caplog.text


QUIET, FAILED = Answer("a", "1", Finding("A", 0)), Answer("b", "1", error="broke")
FLAGGED, URGENT = Answer("c", "1", Finding("C", 1, flag=True)), Answer("d", "1", Finding("D", 1, urgent=True))


@pytest.mark.parametrize(
    ("answers", "assessable", "priority"),
    [
        ([QUIET], True, Priority.ROUTINE),
        ([QUIET], False, Priority.NOT_ASSESSED),
        ([QUIET, FAILED], True, Priority.NOT_ASSESSED),
        ([], True, Priority.NOT_ASSESSED),
        ([FLAGGED, FAILED, QUIET], False, Priority.HIGH),
        ([FLAGGED, URGENT], True, Priority.URGENT),
    ],
)
def test_a_flag_always_counts_and_a_failure_is_never_routine(answers, assessable, priority):
    assert priority_of(answers, assessable=assessable) is priority


def test_plugins_are_found_by_entry_point_and_a_broken_one_stays_in_sight(tmp_path, monkeypatch):
    source = (
        "from hilum import Finding, plugin\n"
        "@plugin(name='emphysema', version='1.0')\n"
        "def emphysema(study):\n"
        "    share = 100 * (study.hu[study.lungs.mask] < -500).mean()\n"
        "    return Finding(label='Low attenuation area', value=share, unit='%', flag=share > 15)\n"
    )
    install_plugins(tmp_path, source, "emphysema = strangers:emphysema", "lost = no_such_module:lost")
    monkeypatch.syspath_prepend(tmp_path)
    answers = {each.name: each.answer(study_with([0] * 5)) for each in installed_plugins.__wrapped__()}
    assert (answers["emphysema"].finding.value, answers["emphysema"].finding.flag) == (100, True)
    assert "no_such_module" in answers["lost"].error
    assert answers["severity"].finding


def test_doubtful_masks_are_named_and_never_routine(tmp_path):
    quiet = plugin(name="quiet", version="1")(lambda study: Finding("Nothing", 0))
    analysis = result_of(one_series(noise_images(), tmp_path), [quiet]).analysis
    assert analysis.priority is Priority.ROUTINE
    analysis.study.masks = replace(analysis.study.masks, doubts=("The lungs are implausibly small.",))
    assert analysis.priority is Priority.NOT_ASSESSED
    assert analysis.warnings == ["The lungs are implausibly small."]
