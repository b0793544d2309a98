"""Routing rules and urgency, on a ledger that is stepped by hand."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from pydicom import Dataset
from typer.testing import CliRunner

from hilum.analysis.findings import Finding
from hilum.analysis.plugins import plugin
from hilum.analysis.priority import Rule
from hilum.analysis.setup import Setup
from hilum.bundles.roster import narrowed
from hilum.cli import app
from hilum.node import routing
from hilum.node.dispatcher import _precedence
from hilum.node.door import Door
from hilum.node.intake import Intake
from hilum.node.ledger import Ledger
from hilum.node.routing_rules import Route
from hilum.node.settings import Settings, SettingsError, load_settings
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow, StudyRow
from hilum.phantom.series import save_series
from tests.node.exchange import Desk, encoded
from tests.node.worklists import outcome
from tests.support.analyses import result_of
from tests.support.scans import noise_images, one_series

PACS, LAB, RIS = "PACS@127.0.0.1:1", "LAB@127.0.0.1:2", "127.0.0.1:3"
RULES = [
    {"name": "emergency", "senders": ["ED*"], "urgent": True},
    {"name": "trial", "tags": {"StudyDescription": "trial *"}, "send_to": ["LAB"], "flags_to": []},
    {"name": "others", "send_to": ["PACS"], "flags_to": [RIS]},
]
SITE = {"send_to": [PACS, LAB], "hl7_to": [RIS], "flag_hours": 1e6, "routes": RULES}
TOML = f"""
send_to = ["{PACS}", "{LAB}"]
priority = {{ high = ["corads.category >= 4"] }}

[[routes]]
name = "trial"
senders = ["CT?"]
tags = {{ StudyDescription = "trial *", SliceThickness = {{ max = 5 }} }}
plugins = ["severity"]
send_to = ["LAB"]

[[routes]]
name = "others"
send_to = ["PACS"]
"""


def images(count=2, **attributes):
    return noise_images((count, 6, 8), AccessionNumber="A1", **attributes)


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, **SITE)


@pytest.mark.parametrize(
    ("conditions", "matches"),
    [
        ({"senders": ["other", "ct?"]}, True),
        ({"senders": ["CT"]}, False),
        ({"tags": {"StudyDescription": "*THORAX [ä]"}}, True),
        ({"tags": {"StudyDescription": "thorax"}}, False),
        ({"tags": {"ImageType": "AXIAL", "SliceThickness": 1.25}}, True),
        ({"tags": {"ImageType": "AXIAL", "SliceThickness": {"min": 2}}}, False),
        ({"tags": {"StudyDescription": {"max": 2}}}, False),
        ({"tags": {"InstitutionName": ""}}, True),
        ({"tags": {"InstitutionName": "?*"}}, False),
        ({"tags": {"RequestAttributesSequence": {"RequestedProcedureID": ["a", "second"]}}}, True),
        ({"tags": {"0009,1001": "private"}}, True),
        ({"unless": {"InstitutionName": "x", "ImageType": "ORIGINAL"}}, False),
        ({"unless": {"ImageType": "DERIVED"}}, True),
    ],
)
def test_what_a_rule_matches(conditions, matches):
    header = item(
        StudyDescription="CT Thorax [Ä]",
        ImageType=["ORIGINAL", "AXIAL"],
        SliceThickness="1.250",
        RequestAttributesSequence=[item(RequestedProcedureID=each) for each in ("first", "second")],
    )
    header.add_new(0x00091001, "UN", b"PRIVATE ")
    assert (Route(name="it", urgent=True, **conditions).mismatch("CT1", header) is None) == matches


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "StudyDescription",
            "StudyDescripton",
            "routes[1].tags: there is no DICOM tag StudyDescripton. Write",
        ),
        (
            "StudyDescription",
            "RequestAttributesSequence",
            "routes[1].tags: RequestAttributesSequence is a seq",
        ),
        ("max = 5", 'max = "5"', "routes[1].tags: SliceThickness needs"),
        ("max = 5", "most = 5", "routes[1].tags: SliceThickness is no sequence"),
        ("senders", "sender", "routes[1].sender: "),
        ('"CT?"', '"CT1@192.0.2.1"', "routes[1]: its senders are AE titles"),
        ('["LAB"]', '["LAD"]', "routes[1].send_to: LAD is not among"),
        ('["LAB"]', '["LAB"]\nflags_to = ["fhir"]', "routes[1].flags_to: fhir is not among"),
        (f'"{PACS}"', f'"{PACS}", "LAB@127.0.0.1:4"', "routes[1].send_to: LAB could be"),
        ('"others"', '"trial"', "routes[2].name: "),
        ('send_to = ["PACS"]', "", "routes[2]: it does nothing"),
        ('send_to = ["PACS"]', "urgent = false", "routes: end with a rule that has send_to"),
        (
            '["PACS"]',
            '["PACS"]\n[[routes]]\nname = "late"\nsend_to = []',
            "routes[3].send_to: it never applies",
        ),
        ("priority", 'commit_to = ["PAX"]\npriority', "commit_to: PAX is not among"),
        ("priority", 'overlays_to = ["PAX"]\npriority', "overlays_to: PAX is not among"),
        (f'"{PACS}"', '"http://pacs.example/dicom-web"', "send_to: patient ids go to it"),
        (f'"{PACS}"', '"https://user:secret@pacs.example"', "send_to: write it as"),
        (f'"{PACS}"', '"https://pacs.example?key=secret"', "send_to: write a URL with no query"),
        (
            f'"{LAB}"]',
            f'"{LAB}", "https://a.example", "https://b.example"]\nstow_token = "secret"',
            "stow_token: ",
        ),
    ],
)
def test_a_mistake_names_its_key(tmp_path, old, new, message):
    (file := tmp_path / "hilum.toml").write_text(TOML.replace(old, new, 1))
    with pytest.raises(SettingsError, match=f"^{re.escape(message)}") as error:
        load_settings(file)
    assert "secret" not in str(error.value)


def test_the_guides_example_is_valid(tmp_path):
    guide = (Path(__file__).parents[2] / "docs" / "routing.md").read_text()
    (file := tmp_path / "hilum.toml").write_text(guide.split("```toml")[1].split("```")[0])
    routing.check_plugins(settings := load_settings(file))
    assert len(settings.routes) == 3


def test_a_misspelt_plugin_is_found_among_those_of_the_data_folder(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "file.py").write_text(
        "import hilum\nown = hilum.plugin(name='own', version='1')(lambda study: None)"
    )
    settings = Settings(data=tmp_path, routes=[{"name": "all", "plugins": ["own", "file", "corad"]}])
    with pytest.raises(ValueError, match=r"^routes\[1\].plugins: there is no plugin corad. Write corads"):
        routing.check_plugins(settings)


def test_each_action_is_decided_by_the_first_rule_that_sets_it(desk):
    trial = desk.conclude(desk.receive(images(StudyDescription="Trial 7"), "ED2"))
    assert desk.status()["route"]["rules"] == {"urgent": "emergency", "send_to": "trial", "flags_to": "trial"}
    assert desk.state(trial) == ("none", "A routing rule sends its flag to nobody.")
    assert desk.owed(trial) == {LAB}
    assert desk.owed(desk.conclude(desk.receive(images(), "ED2"))) == {PACS, f"mllp://{RIS}"}
    desk.configure(**SITE | {"routes": []})
    assert desk.owed(desk.conclude(desk.receive(images()))) == {PACS, LAB, f"mllp://{RIS}"}


def test_a_destination_that_moves_inherits_only_what_its_rule_gives_it(desk):
    trial, other = (
        desk.conclude(desk.receive(images(StudyDescription=each))) for each in ("Trial 7", "Chest")
    )
    desk.configure(**SITE | {"send_to": [LAB], "hl7_to": ["127.0.0.1:9"], "routes": []})
    assert (desk.owed(trial), desk.owed(other)) == ({LAB}, {PACS, f"mllp://{RIS}"})
    desk.configure(**SITE | {"send_to": ["PACS@127.0.0.1:5", "LAB@127.0.0.1:6"]})
    assert (desk.owed(trial), desk.owed(other)) == (
        {"LAB@127.0.0.1:6"},
        {"PACS@127.0.0.1:5", f"mllp://{RIS}"},
    )


@pytest.mark.parametrize("later", [[], [{"name": "all", "send_to": ["PACS", "LAB"]}]])
def test_only_sending_it_again_opens_a_destination_that_it_was_kept_from(desk, later):
    series = desk.receive(study := images(StudyDescription="Trial 7"))
    job = desk.conclude(series)
    desk.change(DeliveryRow, state="delivered")
    desk.configure(**SITE | {"routes": later})
    desk.retry(series)
    desk.conclude_again(job)
    correction = desk.conclude(series)
    assert desk.owed(job) == desk.owed(correction) == {LAB}
    desk.receive(study)
    desk.conclude_again(correction)
    assert desk.owed(correction) == {LAB, PACS}


def test_a_correction_follows_its_original(desk):
    desk.conclude(series := desk.receive(images()))
    desk.change(DeliveryRow, state="delivered")
    desk.retry(series)
    desk.configure(**SITE | {"routes": [{"name": "none", "send_to": [], "flags_to": []}]})
    assert desk.owed(desk.conclude(series, result=outcome("urgent"))) == {PACS, f"mllp://{RIS}"}
    assert desk.owed(desk.conclude(desk.receive(images()))) == set()
    assert (desk.status()["state"], desk.status()["reason"]) == ("analysed", "Routing sends it to no PACS.")


def test_the_sender_is_known_after_a_crash(desk):
    Door(desk.spool, lambda _: None).admit(0, "ED/../2", encoded(images()[0]))
    (intake := Intake(desk.ledger, desk.spool)).recover()
    intake.step()
    assert desk.status()["sender"] == "ED/../2"


def test_urgent_studies_overtake(desk):
    desk.configure(**SITE | {"routes": [{"name": "bulk", "senders": ["BULK"], "urgent": False}, *RULES]})
    stat = {"RequestedProcedurePriority": "STAT"}
    request = [item(RequestedProcedurePriority="HIGH")]
    done = desk.receive(images(**stat))
    desk.conclude(done)
    series = {
        "repeat": done,
        "pulled": desk.receive(images(**stat)),
        "routine": desk.receive(images(RequestedProcedurePriority="ROUTINE")),
        "overruled": desk.receive(images(**stat), "BULK", pressed=True),
        "rule": desk.receive(images(), "ED1"),
        "header": desk.receive(images(**stat)),
        "request": desk.receive(images(RequestAttributesSequence=request)),
        "C-STORE": desk.receive(images(), pressed=True),
    }
    desk.change(StudyRow, StudyRow.series.any(SeriesRow.id == series["pulled"]), pulled=True)
    queued = {name: desk.queue(number) for name, number in series.items()}
    with desk.ledger.read() as session:
        order = sorted(queued, key=lambda name: _precedence(session.get_one(JobRow, queued[name])))
    assert order == ["rule", "header", "request", "C-STORE", "routine", "overruled", "repeat", "pulled"]


def test_a_plugin_that_is_left_out_is_neither_hidden_nor_a_fault(tmp_path):
    setup = Setup(shadow=("diagnosis",), plugins={"corad": {}})
    kept, left_out = narrowed(setup, ["severity", "removed"])
    assert [(each.name, bool(each.error)) for each in kept] == [
        ("corad", True),
        ("removed", True),
        ("severity", False),
    ]
    assert left_out == ("corads",)

    calm = plugin(name="calm", version="1")(lambda study: Finding("Calm", 1))
    analysis = replace(result_of(one_series(images(16), tmp_path), [calm]).analysis, left_out=left_out)
    assert (analysis.priority, analysis.warnings) == ("routine", ["Routing left out corads."])
    named = replace(analysis, rule=Rule(high=["corads.category >= 4", "calm.value > 1"]))
    assert named.priority == "not_assessed"
    assert named.warnings == ["Routing left out corads, which the priority rule looks at."]
    assert replace(analysis, rule=Rule(high=["corads.flag", "calm.value > 0"])).priority == "high"


def test_the_dry_run_on_files_and_on_the_ledger(desk, tmp_path, monkeypatch):
    def route(*arguments, code=0):
        done = CliRunner().invoke(
            app, ["route", "--config", str(file), "--data", str(tmp_path), *map(str, arguments)]
        )
        assert done.exit_code == code, done.output
        return done.output.splitlines()

    monkeypatch.setattr(Ledger, "existing", lambda data: desk.ledger)
    (file := tmp_path / "hilum.toml").write_text(TOML)
    folder = save_series(study := images(16, StudyDescription="Trial 7"), tmp_path / "study")
    series = desk.receive(study)
    assert (
        route(folder, "--sender", "CT1")[1:]
        == route(series)[1:]
        == [
            "  Rule trial: matches",
            "  Rule others: matches",
            "  Plugins: severity (rule trial)",
            "  The priority rule looks at corads, so it is never routine.",
            f"  Results go to: {LAB} (rule trial)",
            "  Flags go to: nobody (no rule)",
            "  Urgent: no (no rule)",
        ]
    )
    assert {"  Rule trial: no, the sender is unknown", f"  Results go to: {PACS} (rule others)"} < {
        *route(folder)
    }
    assert desk.status()["route"]["rules"] == {}
    assert route() == ["The rules are valid: trial, others."]
    assert "There is no series 9" in route(9, code=2)[0]
