"""DCMTK sends a real study, and Orthanc gets the results."""

from contextlib import nullcontext

import pytest
from pydicom import dcmread

from hilum.node.demo import HOST
from hilum.phantom.series import save_series
from tests.support.programs import call, dicom_errors
from tests.support.results import report_groups
from tests.support.scans import chest_images
from tests.support.servers import Node, Orthanc, Redis


def storescu(title, port, folder):
    call("storescu", "-xt", "+sd", "+r", "-aec", title, HOST, port, folder)


@pytest.mark.parametrize(("queue", "images"), [("embedded", 255), ("redis", 64)])
def test_orthanc_holds_the_results_in_the_same_study(covid, tmp_path, queue, images):
    """A queue carries only a job's name, so the second is tried with the smaller, synthetic chest."""
    ct = covid if queue == "embedded" else save_series(chest_images(), tmp_path / "ct")
    with (
        Orthanc(tmp_path / "pacs") as pacs,
        Redis(tmp_path / "redis") if queue == "redis" else nullcontext() as redis,
    ):
        options = ["--send-to", pacs.address, *(["--broker", redis.url] if redis else [])]
        with Node(tmp_path / "node", *options) as node:
            call("echoscu", "-aec", "HILUM", HOST, node.port)
            storescu("HILUM", node.port, ct)
            first = next(ct.iterdir())
            storescu("ORTHANC", pacs.port, first)
            (series,) = node.settled()
            assert (series["state"], series["priority"], series["images"]) == ("delivered", "high", images)
            assert series["seconds"]["segment"] > 0

            (study,) = pacs.get("studies?expand")
            held = {each["MainDicomTags"]["Modality"]: each for each in pacs.get("series?expand")}
            assert sorted(held) == ["CT", "OT", "SEG", "SR"]
            assert len(study["Series"]) == 4
            for modality in ("OT", "SEG", "SR"):
                (instance,) = held[modality]["Instances"]
                (tmp_path / modality).write_bytes(pacs.fetch(f"instances/{instance}/file"))
                assert dicom_errors(tmp_path / modality) == []
            features = report_groups(tmp_path / "SR")["Radiomics of both lungs"]
            assert sum(name.startswith("original_") for name in features) == 107
            assert pacs.fetch(f"instances/{held['OT']['Instances'][0]}/preview").startswith(b"\x89PNG")

        source = dcmread(first)
        for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID"):
            assert str(source[keyword].value) not in node.log
        if redis:
            assert redis.client.info("commandstats")["cmdstat_lpush"]["calls"] >= 1


def test_every_other_shared_folder_ends_in_its_right_state(shared, tmp_path):
    expected = {
        "clear-lidc-0028": ["analysed"],
        "two-series-lung-pet-ct-dx-a0001": ["analysed", "passed over"],
        "head-ge-tilt-4-slices": ["declined"],
        "odd-objects": ["declined"] * 5,
    }
    with Node(tmp_path, quiet_seconds=1) as node:
        for folder, states in expected.items():
            known = len(node.series())
            call("storescu", "-R", "+sd", "+r", "-xt", HOST, node.port, shared / "dicom" / folder)
            found = node.settled()[known:]
            assert sorted(each["state"] for each in found) == states
            assert all(each["reason"] for each in found if each["state"] != "analysed")
        assert node.series()[0]["priority"] == "routine"
