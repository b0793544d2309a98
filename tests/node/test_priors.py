from types import SimpleNamespace

import pytest

from hilum.analysis.change import Prior, since
from hilum.analysis.priority import Priority, Rule
from hilum.node.priors import Patient, same_patient

ONE = Patient("42", "", "Test^Anna", "19600101", "F")


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({}, True),
        ({"name": "TEST^ANNA^^", "birth_date": ""}, True),
        ({"name": "Married^Anna"}, True),
        ({"issuer": "HERE", "sex": ""}, True),
        ({"name": "Married^Anna", "birth_date": ""}, False),
        ({"name": "Other^Person"}, False),
        ({"birth_date": "19600102"}, False),
        ({"issuer": "THERE"}, False),
        ({"sex": "M"}, False),
        ({"id": "042"}, False),
    ],
)
def test_an_id_alone_does_not_make_one_patient(changes, same):
    other = ONE._replace(**changes)
    assert same_patient(ONE, other, "HERE") == same_patient(other, ONE, "HERE") == same


@pytest.mark.parametrize("placeholder", ["", "000", "ANON", "Anonymized", "unknown", "-", "N/A"])
def test_a_placeholder_is_nobodys_id(placeholder):
    patient = ONE._replace(id=placeholder)
    assert not same_patient(patient, patient, "")


def change(before, now, days, much_missing=False):
    study = SimpleNamespace(
        measurements=SimpleNamespace(total=SimpleNamespace(opacity_percent=now)),
        coverage=SimpleNamespace(much_missing=much_missing),
        masks=SimpleNamespace(doubts=()),
    )
    return since(Prior(before, days), study)


@pytest.mark.parametrize(
    ("given", "text", "priority"),
    [
        ((12, 31, 4), "12% to 31% in 4 days", Priority.URGENT),
        ((12, 31, 8), "12% to 31% in 8 days", Priority.HIGH),
        ((12, 22, 0.25), "12% to 22% in 6 hours", Priority.HIGH),
        ((12, 31, 31), "12% to 31% in 31 days", Priority.NOT_ASSESSED),
        ((31, 12, 1), "31% to 12% in 1 day", Priority.NOT_ASSESSED),
        ((12, 31, 4, True), "12% to 31% in 4 days, not comparable", Priority.NOT_ASSESSED),
    ],
)
def test_a_change_can_raise_a_study_but_never_make_it_routine(given, text, priority):
    answer = change(*given)
    assert (answer.finding.value, Rule().apply([answer], assessable=True)[0]) == (text, priority)


def test_a_sites_rule_on_the_change_is_no_fault_without_a_prior():
    rule = Rule(urgent=["since_prior.points >= 5"])
    assert rule.faults([]) == []
    assert rule.apply([change(1, 7, 100)], assessable=True)[0] == Priority.URGENT
