"""STOW-RS out, storage commitment and the fallback for a SEG, on an outbox that is stepped by hand."""

import numpy as np
import pytest
from pydicom import uid
from pynetdicom import build_role
from pynetdicom.presentation import build_context

from hilum.node import network
from hilum.node.demo import HOST, free_port
from hilum.node.network import UnreachableError
from hilum.node.outbox import Reports, commitment, transports
from hilum.node.outbox.commitment import PUSH_MODEL
from hilum.node.outbox.courier import MAX_REFUSALS
from hilum.node.outbox.transport import RefusedError, UnansweredError, UnsupportedError
from hilum.node.receiver import Receiver
from hilum.node.retention import Retention
from hilum.node.settings import Destination, Settings
from hilum.node.tables import DeliveryRow, SeriesRow
from hilum.reporting import overlay_series
from hilum.reporting.outputs import write_outputs
from tests.node.exchange import CommittingPacs, Desk, FussyPacs, encoded, report_on, send_report
from tests.node.worklists import Web, response
from tests.support.analyses import result_of
from tests.support.programs import dicom_errors
from tests.support.scans import noise_images, one_series
from tests.support.servers import Pacs

PICTURE, REPORT = uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, images = (
        tmp_path_factory.mktemp("study"),
        noise_images(PatientName="Müller^Jörg", SpecificCharacterSet="ISO_IR 100"),
    )
    write_outputs(result_of(one_series(images, folder / "in"), []), folder / "out", nifti=False)
    return images, folder / "out"


@pytest.fixture
def desk_for(tmp_path, study, monkeypatch):
    monkeypatch.setattr(overlay_series, "MAX_IMAGES", 3)

    def make(pacs, **settings):
        desk = Desk(tmp_path, send_to=[pacs.address], **settings)
        desk.conclude(desk.receive(study[0]), study[1])
        return desk

    return make


def retained(desk):
    desk.change(SeriesRow, last_at=0)
    desk.change(DeliveryRow, DeliveryRow.delivered_at > 0, delivered_at=1)
    Retention(desk.ledger, desk.spool, desk.settings).step()
    return desk.status()["images"] > 0


def sequence(tag, **values):
    names = {"uid": "00081155", "reason": "00081197"}
    return {tag: {"vr": "SQ", "Value": [{names[name]: {"Value": [value]} for name, value in values.items()}]}}


def text_response(text):
    return [f"HTTP/1.1 200 OK\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()]


XML = """<NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">
<DicomAttribute tag="00081198" vr="SQ"><Item number="1"><DicomAttribute tag="00081197" vr="US">
<Value number="1">290</Value></DicomAttribute></Item></DicomAttribute></NativeDicomModel>"""


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (response(200, sequence("00081199", uid="1.2.3")), None),
        (response(202, sequence("00081199", uid="1.2.3")), None),  # with a warning
        (text_response(""), None),
        (response(200, sequence("00081199", uid="1.2.4")), UnansweredError),
        (text_response("<html>Log in</html>"), UnansweredError),
        (response(200, sequence("00081198", uid="1.2.3", reason=0xC000)), RefusedError),
        (response(202, sequence("0008119A", reason=0x0110)), RefusedError),
        (response(409, sequence("00081198", uid="1.2.3", reason=0xA700)), UnansweredError),
        (response(409, sequence("00081198", uid="1.2.3", reason=0x0122)), UnsupportedError),
        (text_response(XML), UnsupportedError),
        (response(409), RefusedError),
        (response(401), UnansweredError),
        (response(307, headers="Location: /elsewhere\r\n"), RefusedError),
    ],
)
def test_what_a_stow_answer_means(answer, error):
    image = encoded(noise_images((1, 2, 2), SOPInstanceUID="1.2.3")[0])
    with Web() as web:
        web.answer, raised = lambda _: answer, None
        (transport,) = transports(Settings(send_to=f"{web.url}/web/", stow_token="hidden"))
        try:
            with transport.open() as send:
                send(image)
        except (RefusedError, UnreachableError) as found:
            raised = type(found)
    (request,) = web.received
    assert (raised, request.path, request.headers["Authorization"]) == (
        error,
        "/web/studies",
        "Bearer hidden",
    )
    assert image in request.body


def test_each_url_gets_only_its_own_token():
    urls = ["https://a.example/web", "https://b.example", "https://c.example"]
    settings = Settings(send_to=urls, stow_token=f"{urls[0]}/=one== {urls[1]}=user:two")
    assert settings.stow_tokens() == {urls[0]: "one==", urls[1]: "user:two"}


def test_a_result_is_delivered_only_once_it_is_committed(desk_for):
    with CommittingPacs() as pacs:
        pacs.keeps = lambda item: item.ReferencedSOPClassUID != REPORT
        desk = desk_for(pacs, commit_to="PACS")
        desk.couriers[0].step()
        assert (desk.status()["state"], retained(desk)) == ("delivering", True)
        assert desk.status()["reason"] == f"{pacs.address} has yet to commit to keeping what it has stored."
        desk.step()
        assert desk.rows("state") == [("delivered",), ("delivered",), ("pending",)]
        assert "would not commit to keeping it (0x0112)" in desk.status()["reason"]
        assert retained(desk)
        pacs.keeps = lambda item: True
        desk.time_passes()
        desk.step()
    assert [each.Modality for each in pacs.objects] == ["OT", "SEG", "SR", "SR"]
    assert pacs.objects[2].SOPInstanceUID == pacs.objects[3].SOPInstanceUID
    assert (desk.status()["state"], retained(desk)) == ("delivered", False)


def test_silence_sends_it_again_and_a_late_report_still_counts(desk_for, monkeypatch):
    monkeypatch.setattr(commitment, "HOLD_SECONDS", 0)
    with CommittingPacs() as pacs:
        pacs.keeps = None
        desk = desk_for(pacs, commit_to="PACS", port=free_port())
        for _ in range(3):
            desk.step()
            if len(pacs.requests) == 2:
                desk.change(DeliveryRow, refusals=MAX_REFUSALS - 1)
            desk.time_passes()
        desk.step()
    assert (len(pacs.objects), len(pacs.requests), desk.status()["state"]) == (6, 2, "undeliverable")
    assert "has not committed" in desk.status()["reason"]

    (receiver := Receiver(desk.settings, desk.door, Reports(desk.ledger, desk.spool))).start()
    node, role = Destination("HILUM", HOST, desk.settings.port), build_role(PUSH_MODEL, scp_role=True)
    try:
        association = network.associate("PACS", node, [build_context(PUSH_MODEL)], [role])
        assert association.accepted_contexts[0].as_scp
        for stranger in ("2.25", "", "2.25.1"):
            (report := report_on(pacs.requests[0])).TransactionUID = stranger
            assert send_report(association, report) == 0
        assert desk.status()["state"] == "undeliverable"
        assert send_report(association, report_on(pacs.requests[0])) == 0
        association.release()
    finally:
        receiver.stop()
    assert desk.rows("state", "commitment") == [("delivered", "given")] * 3


def test_after_a_restart_it_asks_again_and_sends_nothing(desk_for, monkeypatch):
    with CommittingPacs() as pacs:
        pacs.keeps = None
        with monkeypatch.context() as patch:
            patch.setattr(commitment, "HOLD_SECONDS", 0)
            (desk := desk_for(pacs, commit_to="PACS")).step()
        pacs.keeps = lambda item: True
        desk.configure(send_to=[pacs.address], commit_to="PACS")
        desk.step()
    assert (len(pacs.objects), len(pacs.requests), desk.status()["state"]) == (3, 2, "delivered")


def test_a_pacs_that_offers_no_commitment_is_named(desk_for):
    with Pacs() as pacs:
        desk = desk_for(pacs, commit_to="PACS")
        desk.step()
        assert "it does not offer storage commitment" in desk.status()["reason"]
        desk.configure(send_to=[pacs.address])
        desk.retry()
        desk.step()
    assert (desk.status()["state"], desk.status()["reason"]) == ("delivered", None)


def test_a_pacs_that_takes_only_pictures_gets_overlays(desk_for, study):
    with FussyPacs(PICTURE) as pacs:
        desk = desk_for(pacs)
        desk.step()
        status, (key, *overlays) = desk.status(), pacs.objects
        files = sorted(desk.spool.results.glob("*/overlay.*.dcm"))
        assert dicom_errors(files[0]) == []
        for file in files:
            file.unlink()
        desk.retry(status["id"])
        desk.conclude_again(1)
        desk.step()
    assert status["state"] == "delivered"
    assert (
        "does not accept Segmentation Storage, so 3 slices with overlays stand in for it" in status["reason"]
    )
    assert "does not accept Comprehensive SR Storage, so the key image stands in for it" in status["reason"]
    assert [each.SOPInstanceUID for each in pacs.objects[4:]] == [
        each.SOPInstanceUID for each in pacs.objects[:4]
    ]
    assert len({each.SOPInstanceUID for each in pacs.objects}) == 4
    assert {(str(each.PatientName), each.StudyInstanceUID) for each in overlays} == {
        ("Müller^Jörg", key.StudyInstanceUID)
    }
    assert [(each.SeriesNumber, each.InstanceNumber) for each in overlays] == [
        (9005, 1),
        (9005, 2),
        (9005, 3),
    ]
    places = {each.SOPInstanceUID: each.ImagePositionPatient[2] for each in study[0]}
    assert (
        np.diff([places[each.SourceImageSequence[0].ReferencedSOPInstanceUID] for each in overlays]) < 0
    ).all()


@pytest.mark.parametrize(
    ("status", "settings", "state"),
    [
        (0x0122, {}, "replaced"),
        (0x0122, {"fallback": False}, "pending"),
        (0xC000, {}, "pending"),
        (0, {"overlays_to": "PACS"}, "replaced"),
    ],
)
def test_when_overlays_stand_in(desk_for, pacs, monkeypatch, status, settings, state):
    monkeypatch.setattr(pacs, "answer", lambda dataset: status * (dataset.Modality == "SEG"))
    (desk := desk_for(pacs, **settings)).step()
    rows = dict(desk.rows("file", "state"))
    assert (rows["seg.dcm"], rows["sr.dcm"], len(rows)) == (
        state,
        "delivered",
        6 if state == "replaced" else 3,
    )
    assert retained(desk) == (state == "pending")


def test_a_pacs_that_takes_nothing_is_still_owed_all(desk_for):
    with FussyPacs(uid.CTImageStorage) as pacs:
        (desk := desk_for(pacs)).step()
    assert desk.rows("state", "refusals") == [("pending", 1)] * 3


def test_the_heir_of_a_pacs_without_seg_gets_the_seg(desk_for):
    with FussyPacs(PICTURE, REPORT) as pacs:
        (desk := desk_for(pacs)).couriers[0].step()
    desk.configure(send_to=["NEW@127.0.0.1:1"])
    assert [row for row in desk.rows("destination", "file", "state") if row[2] == "pending"] == [
        ("NEW@127.0.0.1:1", "seg.dcm", "pending")
    ]
