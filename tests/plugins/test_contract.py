import sys
from dataclasses import replace

import pytest

from hilum import Code, Detail, Finding, Priority, Rule, Wants, analyse, plugin, write_outputs
from hilum.analysis.findings import Answer
from hilum.analysis.pipeline import examine
from hilum.testing import phantom_study
from tests.support.analyses import result_of, study_with
from tests.support.programs import dicom_errors
from tests.support.results import report_groups
from tests.support.scans import chest_images, noise_images, one_series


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
        (lambda study: Finding("A", 1, probability=1.2), "from 0 to 1"),
        (lambda study: Finding("A", 1, masks={"M": study.hu}), "must be boolean"),
        (lambda study: Finding("A", 1, masks={"M": study.hu[0] > 0}), "has the shape"),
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
        ([QUIET, Answer("e", "1", Finding("E", "unsure", abstains=True))], True, Priority.NOT_ASSESSED),
        ([Answer("f", "1", Finding("F", "not applicable"))], True, Priority.NOT_ASSESSED),
        ([], True, Priority.NOT_ASSESSED),
        ([FLAGGED, FAILED, QUIET], False, Priority.HIGH),
        ([FLAGGED, URGENT], True, Priority.URGENT),
    ],
)
def test_a_flag_always_counts_and_a_failure_is_never_routine(answers, assessable, priority):
    assert Rule().apply(answers, assessable=assessable)[0] is priority


def test_doubtful_masks_are_named_and_never_routine(tmp_path):
    quiet = plugin(name="quiet", version="1")(lambda study: Finding("Nothing", 0))
    analysis = result_of(one_series(noise_images(), tmp_path), [quiet]).analysis
    assert analysis.priority is Priority.ROUTINE
    analysis.study.masks = replace(analysis.study.masks, doubts=("The lungs are implausibly small.",))
    assert analysis.priority is Priority.NOT_ASSESSED
    assert analysis.warnings == ["The lungs are implausibly small."]


@pytest.mark.parametrize(
    ("condition", "priority"),
    [
        ("corads.category >= 4", Priority.HIGH),
        ("corads.category>4", Priority.ROUTINE),
        ("corads.category = 4", Priority.HIGH),
        ("*.value == 'Equivocal'", Priority.HIGH),
        ("corads.value != equivocal", Priority.ROUTINE),
        ("corads.value > 1", Priority.NOT_ASSESSED),
        ("corads.categroy > 1", Priority.NOT_ASSESSED),
        ("*.value > 1", Priority.ROUTINE),
        ("corads.flag == true", Priority.HIGH),
        ("corads.flag = 1", Priority.HIGH),
        ("corads.risk < 50", Priority.ROUTINE),
        ("corads.flag", Priority.HIGH),
        ("corads.urgent", Priority.ROUTINE),
        ("korads.flag", Priority.NOT_ASSESSED),
    ],
)
def test_a_sites_own_rule(condition, priority):
    finding = Finding("Grade", "equivocal", flag=True, details={"category": Detail("Category", 4)})
    assert Rule(high=[condition]).apply([Answer("corads", "1", finding)], assessable=True)[0] is priority


@pytest.mark.parametrize("condition", ["corads", "corads.category => 4", "corads.category > four"])
def test_a_malformed_rule_is_refused(condition):
    with pytest.raises(ValueError, match="write a condition as"):
        Rule(urgent=[condition])


@pytest.mark.parametrize(
    ("wants", "reason"),
    [
        (Wants(max_thickness_mm=5, contrast=False, kernel="soft", whole_lungs=True), None),
        (Wants(max_thickness_mm=1.5), "at most 1.5 mm, not 5"),
        (Wants(contrast=True), "with contrast"),
        (Wants(kernel="sharp"), "this one is soft"),
    ],
)
def test_a_plugin_runs_only_on_the_series_that_it_wants(wants, reason):
    finding = plugin(name="picky", version="1", series=wants)(lambda study: Finding("A", 1))(phantom_study())
    assert finding.value == ("not applicable" if reason else 1)
    assert not reason or reason in finding.reasons[0]


def test_a_coded_category_and_a_probability_reach_the_sr(tmp_path):
    finding = Finding("Kind", "Consolidation", code=Code("RID43255", "RADLEX"), probability=0.25)
    result = result_of(
        one_series(noise_images(), tmp_path), [plugin(name="coded", version="1")(lambda _: finding)]
    )
    assert write_outputs(result, tmp_path / "out")["findings"]["coded"]["probability"] == 0.25
    group = report_groups(tmp_path / "out/sr.dcm")["coded"]
    assert (group["Kind"], group["Probability"]) == ("Consolidation", 0.25)
    assert b"RID43255" in (tmp_path / "out/sr.dcm").read_bytes()
    assert dicom_errors(tmp_path / "out/sr.dcm") == []


@pytest.mark.usefixtures("by_rule")
def test_a_child_is_not_assessed(tmp_path):
    result = analyse(one_series(chest_images(PatientAge="012Y"), tmp_path), segmenter="rule", device="cpu")
    assert result.analysis.study.measurements.total.opacity_percent > 1
    assert ({each.value for each in result.findings.values()}, result.priority) == (
        {"not assessed"},
        "not_assessed",
    )
    assert result.analysis.warnings == ["The patient has the age of a child. Hilum is for adults."]


@pytest.mark.usefixtures("by_rule")
def test_values_that_contradict_the_header_are_not_used(tmp_path):
    series = one_series(chest_images(PatientAge="062Y", PatientSex="M"), tmp_path)
    analysis = examine(series, segmenter="rule", device="cpu", clinical={"age": 9, "spo2": 80}).analysis
    assert analysis.study.clinical == {"age": 62, "male": 1}
    assert "may be another patient's" in analysis.warnings[0]
