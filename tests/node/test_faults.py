"""A short fault run. `benchmarks/faults.py` is the long one."""

from copy import deepcopy
from dataclasses import replace

import pytest

from tests.support.faults.cases import kinds_for, make_case
from tests.support.faults.storm import FAULTS, storm_in
from tests.support.faults.verdict import faults_in

STUDIES = 14
SLOW = ("stop_node", "kill_worker_host", "refuse_associations")


@pytest.fixture(scope="module")
def run(by_rule, tmp_path_factory):
    folder = tmp_path_factory.mktemp("storm")
    cases = [make_case(number, kind, folder / "sent") for number, kind in enumerate(kinds_for(STUDIES))]
    with storm_in(folder, STUDIES, seconds=1, own_workers=0) as storm:
        return cases, storm.run(cases, [name for name in FAULTS if name not in SLOW], seed=1)


def test_every_series_comes_to_its_one_right_end(run):
    assert faults_in(*run) == []


def objects(evidence, case, modality="SR"):
    """Of the whole of its last series."""
    ours = (each for each in evidence.pacs if (each.study, each.modality) == (case.uid, modality))
    return next(each for each in ours if modality == "OT" or each.sources == case.series[-1].images)


def row(evidence, case):
    return next(each for each in evidence.series if each["series_instance_uid"] == case.series[-1].uid)


def lose_a_result(evidence, cases):
    evidence.pacs = [each for each in evidence.pacs if each.study != cases[1].uid]


def repeat_a_result(evidence, cases):
    evidence.pacs += [replace(objects(evidence, cases[1], kind), uid=kind) for kind in ("OT", "SEG", "SR")]


def swap_the_pixels(evidence, cases):
    objects(evidence, cases[1]).lung_hu = objects(evidence, cases[3]).lung_hu


HARMS = {
    "lost or doubled series": lambda evidence, cases: evidence.series.remove(row(evidence, cases[1])),
    "wrong state": lambda evidence, cases: row(evidence, cases[1]).update(state="queued"),
    "lost image": lambda evidence, cases: row(evidence, cases[1])["kept"].pop(),
    "lost result": lose_a_result,
    "lost or doubled object": lambda evidence, cases: evidence.pacs.remove(objects(evidence, cases[1], "OT")),
    "duplicate result": repeat_a_result,
    "wrong patient": lambda evidence, cases: setattr(objects(evidence, cases[1]), "patient_id", "ANOTHER"),
    "result of other pixels": swap_the_pixels,
    "result that was not due": lambda evidence, cases: setattr(cases[1].series[0], "end", "declined"),
    "wrong result stands": lambda evidence, cases: setattr(objects(evidence, cases[0]), "replaces", None),
    "named in a log": lambda evidence, cases: setattr(evidence, "log", cases[1].patient_id),
    "stray": lambda evidence, cases: cases.pop(),
}


@pytest.mark.parametrize("harm", HARMS)
def test_the_check_finds_each_kind_of_harm(run, harm):
    cases, evidence = deepcopy(run)
    HARMS[harm](evidence, cases)
    assert any(fault.startswith(harm) for fault in faults_in(cases, evidence))
