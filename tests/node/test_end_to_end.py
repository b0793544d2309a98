"""DCMTK sends a real study, and Orthanc gets the results."""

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


def round_trip(node, pacs, ct, folder):
    """Returns the SR's radiomics."""
    call("echoscu", "-aec", "HILUM", HOST, node.port)
    storescu("HILUM", node.port, ct)
    files = list(ct.iterdir())
    storescu("ORTHANC", pacs.port, files[0])
    source = dcmread(files[0])
    (series,) = node.settled([source])
    assert (series["state"], series["priority"], series["images"]) == ("delivered", "high", len(files))
    assert series["seconds"]["segment"] > 0

    (study,) = (each for each in pacs.get("studies?expand") if source.StudyInstanceUID in str(each))
    held = {each["MainDicomTags"]["Modality"]: each for each in pacs.get(f"studies/{study['ID']}/series")}
    assert sorted(held) == ["CT", "OT", "SEG", "SR"]
    assert len(study["Series"]) == 4
    for modality in ("OT", "SEG", "SR"):
        (instance,) = held[modality]["Instances"]
        (folder / modality).write_bytes(pacs.fetch(f"instances/{instance}/file"))
        assert dicom_errors(folder / modality) == []
    assert pacs.fetch(f"instances/{held['OT']['Instances'][0]}/preview").startswith(b"\x89PNG")
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID"):
        assert str(source[keyword].value) not in node.log
    return [
        name
        for name in report_groups(folder / "SR")["Radiomics of both lungs"]
        if name.startswith("original_")
    ]


def test_each_shared_folder_ends_in_its_right_state_and_orthanc_holds_the_results(shared, covid, tmp_path):
    expected = {
        "clear-lidc-0028": ["delivered"],
        "two-series-lung-pet-ct-dx-a0001": ["delivered", "passed over"],
        "head-ge-tilt-4-slices": ["declined"],
        "odd-objects": ["declined"] * 5,
    }
    with (
        Orthanc(tmp_path / "pacs") as pacs,
        Node(tmp_path, "--send-to", pacs.address, quiet_seconds=1) as node,
    ):
        assert len(round_trip(node, pacs, covid, tmp_path)) == 107
        for folder, states in expected.items():
            known = len(node.series())
            call("storescu", "-R", "+sd", "+r", "-xt", HOST, node.port, shared / "dicom" / folder)
            found = node.settled()[known:]
            assert sorted(each["state"] for each in found) == states
            assert all(each["reason"] for each in found if each["state"] != "delivered")
        assert node.series()[1]["priority"] == "routine"


@pytest.mark.usefixtures("by_rule")
def test_the_same_through_redis(tmp_path):
    """A queue carries only a job's name, so the synthetic chest will do."""
    with (
        Orthanc(tmp_path / "pacs") as pacs,
        Redis(tmp_path / "redis") as redis,
        Node(tmp_path / "node", "--send-to", pacs.address, "--broker", redis.url) as node,
    ):
        assert round_trip(node, pacs, save_series(chest_images(), tmp_path / "ct"), tmp_path)
        assert redis.client.info("commandstats")["cmdstat_lpush"]["calls"] >= 1
