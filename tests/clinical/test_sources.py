"""Values from a FHIR server, the REST API and a sheet reach a study in a running node."""

import json
from datetime import UTC, datetime

import httpx
import pytest

from hilum.clinical.fhir import FhirError, FhirServer
from hilum.clinical.observations import Subject
from hilum.node.demo import HOST, free_port
from tests.clinical.fhir_server import SYSTEM, Fhir, observation, patient
from tests.support.programs import call
from tests.support.results import report_groups
from tests.support.scans import chest_images
from tests.support.servers import Node, Pacs

NOON = datetime(2024, 1, 1, 12, tzinfo=UTC).timestamp()
ODD_ID = "a,b|c&patient=2"
TOKEN = "a secret of some length"


def test_only_the_patients_own_valid_observations_are_taken():
    def fetch():
        found, unusable = FhirServer(fhir.url, "t").observations(
            Subject(ODD_ID, "", NOON), SYSTEM, (NOON - 9, NOON + 9)
        )
        return {each.name: each.value for each in found}, unusable

    patients = patient("1", ODD_ID), patient("2", "a"), patient("3", ODD_ID, "urn:other")
    observations = [
        observation("1/_history/2", "3094-0", 10, "mg/dL"),
        observation("2", "777-3", 100, "10*9/L"),
        observation("1", "59408-5", 70, "%", status="entered-in-error"),
        observation("1", "1988-5", 5, "mg/L", when="2023-01-01"),
        observation("1", "2532-0", 5, "furlongs"),
    ]
    with Fhir(*patients, *observations) as fhir, Fhir() as other:
        assert fetch() == ({"urea": 3.57}, 1)
        assert fhir.requests[0] == ({"identifier": [rf"{SYSTEM}|a\,b\|c&patient=2"]}, "Bearer t")
        fhir.resources.append(patient("4", ODD_ID))
        with pytest.raises(FhirError, match="it has 2 patients"):
            fetch()
        fhir.next_url = other.url
        with pytest.raises(FhirError, match="another server"):
            fetch()
        assert other.requests == []
        fhir.status = 401
        with pytest.raises(FhirError, match="it answered 401"):
            fetch()


@pytest.mark.usefixtures("by_rule")
def test_late_values_update_the_finding_and_never_lower_the_priority(tmp_path, monkeypatch):
    def severity(count):
        node.until(lambda: len(pacs.results(images, "SR")) == count)
        node.settled(images)
        pacs.results(images, "SR")[-1].save_as(tmp_path / "sr.dcm")
        groups = report_groups(tmp_path / "sr.dcm")
        return groups["severity"], groups["Summary"]["Suggested worklist priority"]

    def post(token=TOKEN, **fields):
        value = {"patient_id": "P-4711", "code": "59408-5", "value": 80, "unit": "%", "time": when} | fields
        url = f"http://{HOST}:{port}/api/clinical"
        return httpx.post(url, json=[value], headers={"Authorization": f"Bearer {token}"}, trust_env=False)

    now, port = datetime.now().replace(microsecond=0), free_port()
    when, header = now.astimezone().isoformat(), {"StudyDate": f"{now:%Y%m%d}", "StudyTime": f"{now:%H%M%S}"}
    images = chest_images(PatientID="P-4711", PatientAge="062Y", PatientSex="M", **header)
    (tmp_path / "labs.csv").write_text(f"patient_id;date;Urea (mmol/L)\nP-4711;{now:%d.%m.%Y %H:%M};5,8\n")
    monkeypatch.setenv("HILUM_API_TOKEN", TOKEN)
    monkeypatch.setenv("HILUM_FHIR_SYSTEMS", json.dumps({"": SYSTEM}))
    monkeypatch.setenv("HILUM_PRIORITY", json.dumps({"urgent": ["severity.clinical_risk >= 20"]}))
    with (
        Pacs() as pacs,
        Fhir(patient("1", "P-4711")) as fhir,
        Node(tmp_path, send_to=[pacs.address], web_port=port, fhir_url=fhir.url, fhir_minutes=0.005) as node,
    ):
        node.until(lambda: "The worklist is at" in node.log)
        call("hilum", "clinical", tmp_path / "labs.csv", "--data", node.data)
        fhir.resources.append(observation("1", "777-3", 208, "10*3/uL", when))
        node.send(images)
        first, priority = severity(1)
        assert ("Missing for the clinical risk: SpO2." in first["Reason"], priority) == (True, "High")

        assert [post("wrong").status_code, post(value=0.8).status_code, post(code="x").status_code] == [
            401,
            422,
            422,
        ]
        assert post().json() == {"stored": 1, "studies": 1}
        second, priority = severity(2)
        assert "man of 62, with SpO2 80%, platelets 208 10^9/L, urea 5.8" in second["Reason"]
        assert (second["Clinical risk, if COVID-19 is confirmed"] > 20, priority) == (True, "Urgent")

        fhir.resources[-1]["status"] = "entered-in-error"
        third, priority = severity(3)
        assert ("Missing for the clinical risk: platelets." in third["Reason"], priority) == (True, "Urgent")
        assert "PredecessorDocumentsSequence" in pacs.results(images, "SR")[-1]
        assert "P-4711" not in node.log
