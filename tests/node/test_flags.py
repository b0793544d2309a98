"""Flags over real sockets, read by python-hl7, hl7apy, fhir.resources and standardwebhooks."""

import itertools
import json
import logging
import re
import time
from urllib.parse import unquote

import hl7
import pytest
from fhir.resources.R4B.bundle import Bundle
from hl7apy.parser import parse_message
from hypothesis import example, given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

from hilum import about
from hilum.node import checks, outbox, overview
from hilum.node.demo import HOST, free_port
from hilum.node.network import UnreachableError
from hilum.node.outbox import connection
from hilum.node.outbox.courier import MAX_REFUSALS
from hilum.node.settings import SettingsError, load_settings
from hilum.node.tables import DeliveryRow, JobRow, StudyRow
from tests.node.worklists import (
    SECRET,
    SYSTEM,
    Ris,
    Site,
    Web,
    accept,
    acknowledge,
    destinations,
    framed,
    outcome,
    response,
)
from tests.support.programs import call
from tests.support.scans import chest_images
from tests.support.servers import Node

DAY = 24 * 3600


@pytest.fixture
def ris():
    with Ris() as server:
        yield server


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def site(tmp_path, ris, web):
    return Site(tmp_path, **destinations(ris, web))


@pytest.fixture
def hl7_site(tmp_path, ris):
    return Site(tmp_path, hl7_to=[ris.address])


def observations(message):
    """The value, abnormal flag and status of each, by its code."""
    return {
        str(each(3)(1)(1)): (message.unescape(str(each(5))), str(each(8)), str(each(11)))
        for each in message.segments("OBX")
    }


def gist(message):
    """Patient, accession number, priority, and the status of the observations."""
    assert (message["OBR.25"], message["OBR.27.1.6"]) == ("P", message["TQ1.9"])
    assert about.NOTICE in observations(message)["SUMMARY"][0]
    assert not re.search(r"(?i)\b(routine|normal)\b|\|N\|", str(message))
    return message["PID.3"], message["OBR.18"], message["TQ1.9"], observations(message)["PRIORITY"][2]


def resources(bundle):
    """By their codes. R4B's Bundle, DiagnosticReport and Observation are those of R4."""
    Bundle.model_validate(bundle)
    assert not re.search(
        r'""|\[\]|\{\}|null', re.sub(r'\\.|"(?:[^"\\]|\\.)+"(?=[,:\]}])', "x", json.dumps(bundle))
    )
    return {entry["resource"]["code"]["coding"][0]["code"]: entry["resource"] for entry in bundle["entry"]}


def refuse(message):
    return acknowledge(message, "AE")


def forever(part, pause=0.0):
    while True:
        yield part
        time.sleep(pause)


def test_a_flag_reaches_each_kind_of_destination_in_its_standard(site, ris, web):
    job = site.publish(
        outcome(
            "urgent",
            since_prior={"label": "Since the prior", "value": "12% to 31% in 4 days", "unit": ""},
            density={"label": "Density", "value": 0.0000123, "unit": "HU"},
            broken={"version": "1", "error": "It broke."},
            stranger={"label": "Class", "value": "Normal", "unit": ""},
        ),
        patient_name="Yamada^Tarou^^Dr^Jr=山田^太郎",
    )
    assert site.state(job)[0] == "pending"
    site.deliver()
    assert site.state(job) == ("sent", None)

    (message,) = ris.received
    parse_message(str(message).rstrip("\r"), find_groups=True).validate()
    assert gist(message) == ("P-17", "A-42", "S", "P")
    assert [str(message.segment("MSH")(each)) for each in (9, 12, 18)] == [
        "ORU^R01^ORU_R01",
        "2.5.1",
        "UNICODE UTF-8",
    ]
    assert str(message.segment("PID")).endswith("|Yamada^Tarou^^Jr^Dr^^^A~山田^太郎^^^^^^I||19600229|F")
    assert message["OBR.4.1.3"] == "99HILUM"
    said = observations(message)
    assert list(said) == ["PRIORITY", "SUMMARY", "OPACITY", "diagnosis", "since_prior", "density", "113014"]
    assert (said["PRIORITY"], said["OPACITY"]) == (("urgent", "AA", "P"), ("31", "", "P"))
    assert (said["diagnosis"][1], said["density"][0]) == ("A", "0.000012")
    assert "12% to 31% in 4 days" in said["SUMMARY"][0]

    to_fhir, to_hook = web.received
    assert to_fhir.headers["Authorization"] == "Bearer hidden-token"
    bundle = json.loads(to_fhir.body)
    report, *others = resources(bundle).values()
    assert {each["status"] for each in (report, *others)} == {"preliminary"}
    assert [each["reference"] for each in report["result"]] == [
        each["fullUrl"] for each in bundle["entry"][1:]
    ]
    assert report["subject"]["reference"] == f"Patient?identifier={SYSTEM}|P-17"
    assert report["basedOn"][0]["identifier"]["value"] == "A-42"
    assert about.NOTICE in report["conclusion"]
    assert others[0]["valueCodeableConcept"]["coding"][0]["code"] == "stat"
    assert others[2]["valueQuantity"]["value"] == 31

    assert (to_hook.path, to_hook.headers["Authorization"]) == ("/hook/hidden-path?key=hidden-query", None)
    event = Webhook(SECRET).verify(to_hook.body, dict(to_hook.headers))
    data = event["data"]
    assert (event["type"], data["priority"], data["notice"]) == ("flag.raised", "urgent", about.NOTICE)
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(to_hook.body.replace(b"A-42", b"A-43"), dict(to_hook.headers))


def test_any_name_and_identifier_stays_in_its_field(site, ris, web):
    letters = st.sampled_from('|^~\\&\r\n\x0b\x1c",$%# F') | st.characters(categories=["L"])
    texts = st.text(letters, max_size=8).map(lambda text: f"x{text}x")

    @settings(max_examples=20)
    @given(texts, texts, texts)
    @example("|^~\\&", "\\F\\\r\nOBX|9\x1c\r.", "O'Брайен|~\\&\r\n山田")
    @example('""', '""', '""')
    def check(patient, accession, name):
        name = name.replace("^", "").replace("=", "")  # DICOM's own separators
        site.publish(patient_id=patient, accession_number=accession, patient_name=f"{name}^Jane")
        site.deliver()
        message = ris.received.pop()
        assert [str(each[0]) for each in message] == ["MSH", "PID", "OBR", "NTE", "TQ1", *["OBX"] * 5]
        assert gist(message) == (patient, accession, "A", "P")
        assert (message["PID.5.1.1"], message["PID.5.1.2"], message["PID.8"]) == (name, "Jane", "F")
        assert '""' not in str(message)

        report = resources(web.bodies("/r4")[-1])["TRIAGE"]
        search = re.fullmatch(rf"Patient\?identifier={SYSTEM}\|([^&#|,]+)", report["subject"]["reference"])
        assert re.sub(r"\\(.)", r"\1", unquote(search[1])) == patient
        event = Webhook(SECRET).verify(web.received[-1].body, dict(web.received[-1].headers))
        assert (event["data"]["patient_id"], event["data"]["accession_number"]) == (patient, accession)

    check()


def test_a_result_from_an_older_ledger_gives_a_valid_flag(site, ris, web):
    unknown = dict.fromkeys(("patient_name", "birth_date", "sex", "studied_at"))
    site.publish({"priority": "high", "opacity_percent": 8.0, "warnings": [], "dicom": {}}, **unknown)
    site.deliver()
    parse_message(str(ris.received[0]).rstrip("\r"), find_groups=True).validate()
    assert list(resources(*web.bodies("/r4"))) == ["TRIAGE", "PRIORITY", "SUMMARY", "OPACITY"]


def test_only_a_current_raised_study_is_flagged_and_only_once(site, ris, web):
    quiet = [outcome("routine"), outcome("not_assessed"), outcome(verdict="rejected")]
    assert [site.state(site.publish(each)) for each in quiet] == [None] * 3
    state, reason = site.state(site.publish(studied_at=time.time() - 4 * DAY, accession_number=""))
    assert state == "none"
    assert re.search("flag_hours.*no accession number", reason)
    long_read = site.publish(outcome("routine"), **dict.fromkeys(("studied_at", "first_at", "last_at"), DAY))
    assert site.state(site.publish(after=long_read))[0] == "none"

    site.configure()
    unflagged = site.publish()
    assert site.state(unflagged) is None
    site.configure(**destinations(ris, web))
    site.conclude_again(unflagged)
    assert (site.rows("file"), site.state(unflagged)[0]) == ([], "none")

    job = site.publish()
    rows = site.rows("id", "body")
    with Ris() as newcomer:
        site.configure(**destinations(ris, web) | {"hl7_to": [ris.address, newcomer.address]})
        site.conclude_again(job)
    assert (len(rows), site.rows("id", "body")) == (3, rows)


def test_a_pulled_study_raises_no_flag_until_it_is_routed(hl7_site):
    job = hl7_site.publish(study=StudyRow(study_instance_uid="1.2.3.4.5", pulled=True))
    assert (hl7_site.rows("file"), "pulled" in hl7_site.state(job)[1]) == ([], True)
    with hl7_site.ledger.write() as session:
        session.get_one(JobRow, job).series.study.pulled = False
    hl7_site.conclude_again(job)
    assert hl7_site.state(job)[0] == "pending"


def test_corrections_keep_the_highest_priority_and_say_what_changed(site, ris, web):
    job = None
    for result in (
        outcome("high"),
        outcome("high", 31.01, "accepted"),  # nothing that the flag says has changed
        outcome("urgent", 60),
        outcome("routine", 0.2, "corrected"),
        outcome("urgent", 0.2, "rejected"),
    ):
        job = site.publish(result, after=job)
        site.deliver()
        assert site.state(job) == ("sent", None)
    assert [gist(each)[2:] for each in ris.received] == [("A", "P"), ("S", "C"), ("S", "C"), ("S", "C")]
    assert len({each["MSH.10"] for each in ris.received}) == 4
    assert len({each["OBR.3"] for each in ris.received}) == 1
    corrected, rejected = map(observations, ris.received[2:])
    assert "A reader corrected" in corrected["SUMMARY"][0]
    assert "A reader rejected" in rejected["SUMMARY"][0]
    assert rejected["diagnosis"] == rejected["OPACITY"] == ("", "", "D")

    first, *_, last = web.bodies("/r4")
    assert {each["request"]["url"] for each in first["entry"]} == {
        each["request"]["url"] for each in last["entry"]
    }
    statuses = [each["status"] for each in resources(last).values()]
    assert statuses == ["preliminary", "corrected", "corrected", "entered-in-error", "entered-in-error"]
    assert [each["type"] for each in web.bodies("/hook")] == ["flag.raised", *["flag.corrected"] * 3]
    assert not re.search(rb"(?i)routine|normal", b"".join(each.body for each in web.received))


def test_a_flag_under_another_patient_is_withdrawn_in_plain_sight(site, ris, web, caplog):
    caplog.set_level(logging.DEBUG)
    job = site.publish(after=site.publish(outcome("urgent")), patient_id="P-18", patient_name="Roe^Ann")
    site.deliver()
    assert [gist(each) for each in ris.received] == [
        ("P-17", "A-42", "S", "P"),
        ("P-17", "A-42", "S", "W"),
        ("P-18", "A-42", "A", "P"),
    ]
    first, withdrawal, second = ris.received
    assert first["OBR.3"] == withdrawal["OBR.3"] != second["OBR.3"]
    assert not re.search("P-18|Roe|pneumonia", str(withdrawal))
    assert {each["status"] for each in resources(web.bodies("/r4")[1]).values()} == {"entered-in-error"}
    assert [each["type"] for each in web.bodies("/hook")] == ["flag.raised", "flag.withdrawn", "flag.raised"]
    assert re.search("'P-17'.*'A-42'.*check that order", site.state(job)[1])
    assert "withdrawn" in caplog.text
    assert not re.search("P-1|A-42|Roe|Doe|hidden", caplog.text + str(site.rows("destination")))


def test_a_flag_without_identifiers_is_held_until_they_come(site, ris, web):
    job = site.publish(accession_number=" ", patient_id="")
    with site.ledger.write() as session:
        overview.retry(session, [])
    site.deliver()
    assert site.rows("file", "state") == [
        ("flag.hl7", "held"),
        ("flag.fhir", "held"),
        ("flag.webhook", "delivered"),
    ]
    assert site.state(job)[0] == "held"
    assert "no accession number and no patient id" in site.state(job)[1]

    job = site.publish(after=job, accession_number="A-42", patient_id="P-17")
    site.deliver()
    assert site.state(job) == ("sent", None)
    assert [gist(each) for each in ris.received] == [("P-17", "A-42", "A", "P")]
    assert [each["type"] for each in web.bodies("/hook")] == ["flag.raised", "flag.corrected"]


def test_a_flag_that_is_held_for_a_setting_goes_once_that_is_there(site, ris, web):
    job = site.publish(issuer="EAST")
    site.deliver()
    assert "fhir_systems has no entry" in site.state(job)[1]
    site.configure(**destinations(ris, web), fhir_systems={"EAST": "urn:east"})
    site.conclude_again(job)
    site.deliver()
    assert site.state(job) == ("sent", None)
    assert resources(*web.bodies("/r4"))["TRIAGE"]["subject"]["identifier"]["system"] == "urn:east"


def test_no_history_lowers_a_priority_or_leaves_a_stale_flag(hl7_site, ris):
    priorities = st.sampled_from(["routine", "not_assessed", "high", "urgent"])
    results = st.builds(
        outcome, priorities, st.sampled_from([5, 50]), st.sampled_from([None, None, "rejected"])
    )
    answers = st.sampled_from([acknowledge, acknowledge, refuse, lambda _: []])
    steps = st.tuples(results, st.sampled_from(["A-1", "A-1", "A-2", ""]), answers)

    @settings(max_examples=25)
    @given(st.lists(steps, min_size=2, max_size=5))
    def check(history):
        job, ris.received = None, []
        for result, accession, ris.answer in history:
            job = hl7_site.publish(result, after=job, accession_number=accession)
            hl7_site.deliver()
        ris.answer = acknowledge
        hl7_site.deliver()

        made = [hl7.parse(body.decode())["MSH.10"] for (body,) in hl7_site.rows("body") if body]
        highest, standing, places = {}, {}, {}
        for message in ris.received:
            _, order, priority, status = gist(message)
            if status == "W":
                standing.pop(message["OBR.3"], None)
                continue
            assert order
            assert priority >= highest.get(order, "A")
            highest[order], standing[message["OBR.3"]] = priority, (order, observations(message))
            if message["MSH.10"] in made:
                assert made.index(message["MSH.10"]) >= places.get(order, 0)
                places[order] = made.index(message["MSH.10"])
        assert [order for order, _ in standing.values()] in ([], [accession])
        if accession and result["priority"] in ("high", "urgent") and not result["review"]:
            assert standing
        for _, said in standing.values():
            assert said["OPACITY"][0] == ("" if result["review"] else str(result["opacity_percent"]))
        assert ("pending",) not in hl7_site.rows("state")

    check()


ACK = "MSH|^~\\&|RIS||||20270101||ACK|1|P|2.5.1\r"
BAD_ACKS = {
    "error": (refuse, "answered AE", 1),
    "rejection": (lambda message: acknowledge(message, "AR"), "answered AR", 1),
    "not parsed": (lambda _: framed(f"{ACK}MSA|AR|\rERR|||207|E||||Bad P-17\r"), "AR Bad P-17", 1),
    "other id": (lambda _: framed(f"{ACK}MSA|AA|1\r"), "another message", 0),
    "no id": (lambda _: framed(f"{ACK}MSA|AA\r"), "another message", 0),
    "other code": (lambda message: framed(f"{ACK}MSA|OK|{message['MSH.10']}\r"), "not an HL7", 0),
    "echo": (lambda message: framed(str(message)), "not an HL7", 0),
    "garbage": (lambda _: [bytes(range(256))], "not an HL7", 0),
    "cut short": (lambda message: acknowledge(message)[:2], "broke off", 0),
    "endless": (lambda _: forever(b"x" * 65536), "does not end", 0),
    "drip": (lambda _: forever(b"x", 0.02), "no whole answer", 0),
    "hang": (lambda _: forever(b"", 0.1), "no whole answer", 0),
}
BAD_RESPONSES = {
    "redirect": (lambda _: response(307, headers="Location: /elsewhere\r\n"), "never followed", 1),
    "refusal": (lambda _: response(422), "422", 1),
    "no login": (lambda _: response(401, {"issue": [{"diagnostics": "hidden-token"}]}), "401", 0),
    "busy": (lambda _: response(503), "503", 0),
    "garbage": (lambda _: [b"hello\r\n"], "no whole HTTP", 0),
    "endless": (lambda _: itertools.chain([b"HTTP/1.0 200 OK\r\n\r\n"], forever(b"x" * 65536)), "not end", 0),
    "drip": (lambda _: itertools.chain([b"HTTP/1.0 200 OK\r\n"], forever(b"x", 0.02)), "no whole answer", 0),
}


def fails_and_then_succeeds(site, server, monkeypatch, caplog, answer, error, refusals):
    job, good = site.publish(), server.answer
    with monkeypatch.context() as patch:
        patch.setattr(connection, "ANSWER_SECONDS", 0.2 if error == "no whole answer" else 30)
        server.answer = answer
        site.deliver()
    assert set(site.rows("state", "refusals")) == {("pending", refusals)}
    assert error in site.state(job)[1]
    assert not re.search("P-17|hidden", caplog.text)
    assert "hidden" not in str(site.rows("error"))
    server.answer = good
    site.deliver()
    assert site.state(job) == ("sent", None)


@pytest.mark.parametrize("case", BAD_ACKS)
def test_a_wrong_acknowledgement_is_never_success(hl7_site, ris, monkeypatch, caplog, case):
    fails_and_then_succeeds(hl7_site, ris, monkeypatch, caplog, *BAD_ACKS[case])
    first, again = ris.received
    assert str(first) == str(again)


@pytest.mark.parametrize("case", BAD_RESPONSES)
def test_a_wrong_http_answer_is_never_success(site, ris, web, monkeypatch, caplog, case):
    site.configure(**destinations(ris, web) | {"hl7_to": []})
    fails_and_then_succeeds(site, web, monkeypatch, caplog, *BAD_RESPONSES[case])
    assert len(web.received) == 4
    assert len({each.body for each in web.received}) == 2


@pytest.mark.parametrize(
    "case",
    [
        (lambda _: response(200, {"a": "login page"}), "not a FHIR transaction", 0),
        (lambda request: accept(request, "404 Not Found"), "only part", 1),
        (lambda _: response(404, {"issue": [{"diagnostics": "No patient P-17"}]}), "No patient P-17", 1),
    ],
)
def test_a_fhir_server_must_take_every_entry(tmp_path, web, monkeypatch, caplog, case):
    fails_and_then_succeeds(Site(tmp_path, fhir_to=f"{web.url}/r4/"), web, monkeypatch, caplog, *case)


def test_a_correction_waits_for_its_flag_and_other_studies_do_not(hl7_site, ris):
    ris.answer = lambda message: [] if gist(message)[1::2] == ("A-42", "P") else acknowledge(message)
    hl7_site.publish(outcome("urgent"), after=hl7_site.publish())
    hl7_site.publish(accession_number="A-43")
    hl7_site.deliver()
    ris.answer = acknowledge
    hl7_site.deliver()
    assert [gist(each)[1::2] for each in ris.received] == [
        ("A-42", "P"),
        ("A-43", "P"),
        ("A-42", "P"),
        ("A-42", "C"),
    ]


def test_a_refused_flag_fails_and_no_retry_puts_it_after_its_correction(hl7_site, ris):
    ris.answer, job = refuse, hl7_site.publish()
    for _ in range(MAX_REFUSALS + 1):
        hl7_site.deliver()
    assert (hl7_site.state(job)[0], len(ris.received)) == ("failed", MAX_REFUSALS)
    ris.answer, job = acknowledge, hl7_site.publish(outcome("urgent"), after=job)
    hl7_site.deliver()
    with hl7_site.ledger.write() as session:
        overview.retry(session, [])
    hl7_site.deliver()
    assert [gist(each)[2:] for each in ris.received[MAX_REFUSALS:]] == [("S", "C")]
    assert hl7_site.state(job) == ("sent", None)


@pytest.mark.parametrize(("first_answer", "state"), [(refuse, "sent"), (acknowledge, "failed")])
def test_a_refused_withdrawal_is_trouble_only_if_its_flag_was_taken(hl7_site, ris, first_answer, state):
    ris.answer, job = first_answer, hl7_site.publish()
    hl7_site.deliver()
    ris.answer = lambda message: acknowledge(message, "AA" if message["PID.3"] == "P-18" else "AE")
    job = hl7_site.publish(after=job, patient_id="P-18")
    hl7_site.deliver()
    assert gist(ris.received[-1]) == ("P-18", "A-42", "A", "P")
    for _ in range(MAX_REFUSALS):
        hl7_site.deliver()
    assert hl7_site.state(job)[0] == state


def test_objects_wait_for_the_first_try_of_their_flags_but_not_for_long(tmp_path, pacs):
    site = Site(tmp_path, send_to=[pacs.address], hl7_to=[f"{HOST}:{free_port()}"])
    dicom, dead = site.couriers

    def tried(job, seconds_ago):
        site.change(JobRow, JobRow.id == job, published_at=time.time() - seconds_ago)
        dicom.step()
        return (job, "key.dcm", 0) not in site.rows("job_id", "file", "attempts")

    first = site.publish()
    assert not tried(first, 0)
    assert tried(first, 2.1)
    second = site.publish()
    dead.step()
    assert tried(second, 0)
    assert tried(site.publish(outcome("routine")), 0)
    assert "cannot be reached" in site.state(second)[1]


def test_what_is_owed_moves_only_to_a_destination_of_its_kind(tmp_path, ris, web):
    gone, archive = f"{HOST}:{free_port()}", f"PACS@{HOST}:{free_port()}"
    site = Site(tmp_path, hl7_to=[gone], send_to=[f"TYPO@{gone}"])
    site.publish(outcome("urgent"), after=site.publish())
    site.publish(accession_number="")
    site.configure(send_to=[archive], webhook_url=web.url, webhook_key=SECRET)
    owed = {(file[:4] == "flag", name) for file, name in site.rows("file", "destination")}
    assert owed == {(True, f"mllp://{gone}"), (False, archive)}
    site.configure(hl7_to=[ris.address])
    site.deliver()
    assert [gist(each)[2:] for each in ris.received] == [("A", "P"), ("S", "C")]
    assert site.rows("file", "state").count(("flag.hl7", "held")) == 1


def test_an_old_flag_does_not_move_to_where_its_correction_is(tmp_path, ris):
    gone = f"{HOST}:{free_port()}"
    site = Site(tmp_path, hl7_to=[gone])
    job = site.publish()
    site.configure(hl7_to=[gone, ris.address])
    site.publish(outcome("urgent"), after=job)
    site.configure(hl7_to=[ris.address])
    site.deliver()
    assert [gist(each)[2:] for each in ris.received] == [("S", "C")]


def test_the_doctor_tries_every_destination_and_sends_no_flag(site, ris, web):
    found = [check() for name, check in checks.checks(site.settings) if name.startswith("destination")]
    assert found[1:] == ["it speaks FHIR 4.0.1", "it takes a signed ping"]
    assert ris.received == []
    assert Webhook(SECRET).verify(web.received[1].body, dict(web.received[1].headers))["type"] == "ping"

    web.answer = lambda _: response(404)
    site.configure(**destinations(ris, web) | {"hl7_to": [f"{HOST}:{free_port()}"]})
    transports = outbox.transports(site.settings)
    assert [each.kind for each in transports] == ["HL7", "FHIR", "webhook"]
    for transport in transports:
        with pytest.raises(UnreachableError):
            transport.echo()


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
    call(
        "openssl",
        "req",
        "-x509",
        *key,
        "-out",
        pem,
        "-subj",
        "/CN=test",
        "-addext",
        f"subjectAltName=IP:{HOST}",
    )
    with Web(pem) as web:
        site = Site(tmp_path, webhook_url=web.url, webhook_key=SECRET)
        job = site.publish()
        site.deliver()
        assert "certificate is not trusted" in site.state(job)[1]
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        site.deliver()
    assert (site.state(job), len(web.received)) == (("sent", None), 1)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"hl7_to": ["RIS@ris.example:2575"]}, "hl7_to: write an address as host:port"),
        ({"hl7_to": ["ris.example"]}, "hl7_to: write an address as host:port"),
        ({"webhook_url": "http://hook.example/hidden", "webhook_key": SECRET}, "webhook_url: .*https://"),
        ({"webhook_url": "https://hook.example/hidden"}, "webhook_key: give at least 24 bytes"),
        ({"webhook_url": "https://hook.example", "webhook_key": "hidden12"}, "webhook_key: give"),
        ({"fhir_to": "https://me:hidden@fhir.example"}, "fhir_to: .*no user or password"),
        ({"fhir_to": "https://fhir.example:hidden"}, "fhir_to: write it as"),
        ({"fhir_to": "https://fhir.example"}, "fhir_systems: name"),
        ({"fhir_to_token": "hidden\n"}, "fhir_to_token: a token is one line"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(options, complaint):
    with pytest.raises(SettingsError, match=complaint) as caught:
        load_settings(**options)
    assert "hidden" not in str(caught.value)


@pytest.mark.usefixtures("by_rule")
def test_a_node_holds_a_flag_then_owes_it_and_sends_it_after_a_crash(tmp_path, pacs):
    port, name = free_port(), "Иванов|&^Пётр"
    header = {"PatientID": "P-17", "PatientName": name, "StudyDate": time.strftime("%Y%m%d")}
    images = chest_images(SpecificCharacterSet="ISO_IR 192", **header)
    with Node(
        tmp_path, "--send-to", pacs.address, "--hl7-to", f"{HOST}:{port}", pdf=True, web_port=0
    ) as node:
        node.send(images)
        assert "no accession number" in node.settled(images)[0]["reason"]
        for image in images:
            image.AccessionNumber = "A-42"
        node.send(images)
        node.until(lambda: len(pacs.results(images, "DOC")) == 2)  # a dead worklist holds up no object
        node.kill()
        ((body,),) = [row for row in Site(node.data).rows("body") if row[0]]
        with Ris(port) as ris:
            node.configure(workers=0, web_port=0)
            Site(node.data).change(DeliveryRow, due_at=0)
            node.start()
            (series,) = node.settled(images)
    assert (series["state"], series["reason"]) == ("delivered", None)
    (message,) = ris.received
    assert str(message).encode() == body
    assert (gist(message), message["PID.5.1.1"]) == (("P-17", "A-42", "A", "P"), "Иванов|&")
    assert not re.search("P-17|A-42|Иванов", node.log)
