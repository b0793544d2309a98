"""The reading room through its API, on one node: access, reviews, returned SEGs, priors and uploads."""

import csv
import io
import json
import re
import zipfile
from copy import deepcopy

import highdicom as hd
import httpx
import nibabel
import numpy as np
import pytest
import SimpleITK
from pydicom import dcmread, uid
from pydicom.sr.codedict import codes

from hilum.cohort.scans import find_edits, find_scans
from hilum.phantom import LESIONS
from hilum.phantom.series import ct_series, save_series
from hilum.segmentation.training.sources import read_cases
from tests.support.programs import call, dicom_errors
from tests.support.scans import reorient, small_chest
from tests.support.servers import Node, Pacs
from tests.web.room import Room, runs, scan

PASSWORD = "a long enough password"


@pytest.fixture(scope="module")
def room(by_rule, tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    with (
        Pacs() as pacs,
        Node(folder, web=True, send_to=[pacs.address], quiet_seconds=1, api_token="x" * 16) as node,
    ):
        yield Room(node, pacs)


def stranger(room):
    return httpx.Client(base_url=f"{room.node.url}/api", trust_env=False)


def logged_in(room, name, role):
    room.api.put(f"users/{name}", json={"role": role, "password": PASSWORD}).raise_for_status()
    client = stranger(room)
    client.headers["X-CSRF-Token"] = client.post("session", json={"name": name, "password": PASSWORD}).json()[
        "csrf"
    ]
    return client


def test_every_route_needs_a_login_and_its_role(room):
    viewer, reviewer, nobody = room.node.api("viewer"), room.node.api("reviewer"), stranger(room)
    assert nobody.get("session").json()["no_users"] is True
    for path, methods in room.get("openapi.json")["paths"].items():
        for method, route in methods.items():
            assert route["description"]
            if (method, path) == ("post", "/api/session"):
                continue
            url = re.sub(r"{\w+}", "999", path.removeprefix("/api/"))
            assert nobody.request(method, url).status_code == 401
            for_admins = route["tags"][0] in ("Administration", "Accounts", "DICOMweb")
            for_reviewers = for_admins or url in (
                "agreement",
                "clinical",
                "studies/999/reviews",
                "studies/999/seen",
            )
            assert (viewer.request(method, url).status_code == 403) == for_reviewers, (method, path)
            assert (reviewer.request(method, url).status_code == 403) == for_admins, (method, path)
    old = {"Authorization": f"Bearer {'x' * 16}"}
    assert nobody.post("clinical", json=[], headers=old).status_code == 200
    assert nobody.get("studies", headers=old).status_code == 401


def test_a_login_is_guarded_and_ends_with_its_password(room):
    client = logged_in(room, "Reader One", "reviewer")
    assert client.get("session").json()["name"] == "reader one"
    assert client.post("clinical", json=[]).status_code == 200
    assert client.post("clinical", json=[], headers={"X-CSRF-Token": ""}).status_code == 403
    assert client.post("clinical", json=[], headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.post("clinical", content=b" " * (5 << 20)).status_code == 413
    assert "no-store" in client.get("studies").headers["cache-control"]
    assert room.api.put("users/short", json={"role": "viewer", "password": "short"}).status_code == 422
    room.api.put("users/reader one", json={"password": PASSWORD.upper()}).raise_for_status()
    assert client.get("studies").status_code == 401
    tries = [client.post("session", json={"name": "reader one", "password": PASSWORD}) for _ in range(11)]
    assert [each.status_code for each in tries] == [401] * 10 + [429]
    stored = b"".join(path.read_bytes() for path in room.node.data.glob("ledger*"))
    assert PASSWORD.encode() not in stored
    assert room.api.headers["authorization"][-20:].encode() not in stored


def test_slices_are_hung_alike_however_they_were_stored(room):
    volume = small_chest()
    plain = room.analysed(scan())
    turned = room.analysed(ct_series(*reorient(volume, "xz", swap=True), PatientID="TURNED"))
    for study in (plain, turned):
        assert np.array_equal(room.volume(study, "slices"), volume.hu)
    assert np.array_equal(room.volume(plain), room.volume(turned))
    ml = np.count_nonzero(room.opacities(plain)) * volume.voxel_ml
    assert ml == pytest.approx(plain["summary"]["opacity_ml"], abs=0.01)
    result = f"results/{plain['result']}"
    assert room.api.get(f"{result}/slices/{len(volume.hu)}").status_code == 404
    assert room.api.get(f"{result}/files/..%2F..%2Fid").status_code == 404
    assert room.api.get(f"{result}/thumbnail").headers["content-type"] == "image/jpeg"
    assert dcmread(io.BytesIO(room.api.get(f"{result}/files/sr.dcm").content)).Modality == "SR"


def test_a_correction_gives_a_verified_result_and_overwrites_nobody(room, tmp_path):
    images = scan(AccessionNumber="A-77")
    first, other = room.analysed(images), room.node.api("reviewer", "second")
    before = room.opacities(first)
    erased = (before > 0) & (np.arange(before.shape[2]) > before.shape[2] // 2)
    drawn = np.zeros_like(erased)
    drawn[20:23, 90:100, 20:60] = True  # across the pleura
    edits = runs(erased, 0) + runs(drawn, 2)
    assert room.review(first, "corrected", edits=runs(before == 1, 1)).status_code == 422
    assert room.review(first, "corrected", edits=[{"slice": 0, "runs": [0, 10**6, 1]}]).status_code == 422
    room.review(first, "corrected", edits=edits, label="covid19", corads=5).raise_for_status()
    late = room.review(first, "corrected", other, edits=runs(before > 0, 0))
    assert (late.status_code, "chief" in late.json()["detail"]) == (409, True)

    second = room.study(images, editions=2)
    assert room.review(first, "accepted", other).status_code == 409
    assert np.array_equal(room.opacities(second), np.where(drawn, 2, before * ~erased))
    assert np.array_equal(room.opacities(first), before)
    summary, earlier = second["summary"], first["summary"]
    assert summary["lungs"]["left"]["opacity_ml"] == 0 < earlier["lungs"]["left"]["opacity_ml"]
    assert summary["lung_ml"] > earlier["lung_ml"]
    assert summary["radiomics"] != earlier["radiomics"]
    assert summary["findings"]["severity"]["score"] != earlier["findings"]["severity"]["score"]

    old, new = room.pacs.results(images, "SR")
    assert (old.VerificationFlag, new.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    assert "chief" in str(new.VerifyingObserverSequence[0].VerifyingObserverName)
    named = new.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert named.ReferencedSOPInstanceUID == old.SOPInstanceUID
    for result in room.pacs.results(images)[3:]:
        result.save_as(tmp_path / "result.dcm")
        assert dicom_errors(tmp_path / "result.dcm") == []

    room.review(second, "accepted", other, label="covid19").raise_for_status()
    for image in images:  # a PACS that sends the study again must not undo the correction
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    third = room.analysed(images)
    assert (third["result"], third["version"]) == (second["result"], second["version"])
    assert room.get("studies", q="a-77")["total"] == 0
    assert room.get("studies", q="a-77", view="reviewed")["total"] == 1
    trail = {(each["who"], each["action"]) for each in room.get("audit", study=first["id"])}
    assert {("chief (token)", "corrected the result"), ("chief (token)", "viewed the images")} < trail

    dice = (
        2
        * ((before > 0) & (drawn | ~erased)).sum()
        / ((before > 0).sum() + (room.opacities(second) > 0).sum())
    )
    assert room.get("agreement")["dice"][1] == {
        "name": "Opacities, corrected only",
        "value": round(dice, 3),
        "n": 1,
    }

    call("hilum", "export", "--out", tmp_path / "cohort", "--data", room.node.data)
    case = tmp_path / "cohort" / f"case-{first['id']}"
    (row,) = csv.DictReader((tmp_path / "cohort" / "labels.csv").read_text().splitlines())
    assert (row["id"], row["label"], row["corads"]) == (case.name, "covid19", "5")
    assert np.array_equal(
        np.asarray(nibabel.load(case / "opacities.nii.gz").dataobj).T, room.opacities(second)
    )
    (found,), _ = find_scans(tmp_path / "cohort", lambda _: None)
    assert sorted(find_edits(found, None)[0]) == ["lungs", "opacities"]
    (training,) = read_cases(tmp_path / "cohort")
    assert np.array_equal(training.hu, small_chest().hu)
    with zipfile.ZipFile(io.BytesIO(room.api.get("cohort.zip").content)) as archive:
        assert archive.read(f"{case.name}/meta.json") == (case / "meta.json").read_bytes()


def test_a_rejection_reaches_the_pacs_and_lowers_nothing(room):
    images = scan()
    room.review(room.analysed(images), "rejected").raise_for_status()
    rejected = room.study(images, editions=2)
    assert (rejected["priority"], "Rejected by chief" in rejected["reason"]) == ("high", True)
    first, second = room.pacs.results(images, "SR")
    assert re.fullmatch(r"Hilum HIGH, \d+% opacity, report, research use", first.SeriesDescription)
    assert second.SeriesDescription == "Hilum REJECTED, replaces earlier, research use"
    assert second.VerificationFlag == "UNVERIFIED"


def editors_seg(images, segments, *, kind="MANUAL"):
    """As an editor writes it: new UIDs, its own order and no empty frames."""
    algorithm = hd.AlgorithmIdentificationSequence("Other", codes.DCM.ArtificialIntelligence, "1")
    descriptions = [
        hd.seg.SegmentDescription(number, label, codes.SCT.Tissue, codes.SCT.Tissue, kind, algorithm)
        for number, label in enumerate(segments, 1)
    ]
    sources = deepcopy(images)
    for image in sources:
        image.ReferringPhysicianName = ""
    masks = np.stack(list(segments.values()), -1)
    names = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "E"
    )
    uids = (uid.generate_uid(), 300, uid.generate_uid(), 1)
    return hd.seg.Segmentation(
        sources, masks, "BINARY", descriptions, *uids, content_creator_name="Test^Reader", **names
    )


def returned(room, images, seg):
    room.node.send([seg])
    ours = (
        each for each in room.node.settled(images) if each["series_instance_uid"] == seg.SeriesInstanceUID
    )
    return next(ours)


def test_a_seg_that_is_sent_back_counts_as_a_correction(room, tmp_path):
    images = scan()
    before = room.opacities(room.analysed(images)) > 0
    upper = before.copy()
    upper[:25] = False
    misplaced = editors_seg(images, {"Ground glass": upper})
    misplaced.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing = [1, 1]
    lungs = room.volume(room.study(images)) & 7
    lungs[:15] = 0
    short = {"Left lung": np.isin(lungs, (1, 2)), "Right lung": lungs > 2}
    renamed = deepcopy(room.pacs.results(images, "SEG")[0])
    renamed.SOPInstanceUID, renamed.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    other_patient = editors_seg(images, {"Ground glass": upper})
    other_patient.PatientID = "SOMEONE ELSE"
    for seg, cause in (
        (room.pacs.results(images, "SEG")[0], "own output"),
        (editors_seg(images, {"Tumour": upper}), "does not know the segment 'Tumour'"),
        (editors_seg(images, {"Ground glass": upper}, kind="AUTOMATIC"), "Another program"),
        (editors_seg(images, {"Ground glass": before}), "changes nothing"),
        (
            editors_seg(images, {"Opacity": before & (np.arange(len(before)) == 25)[:, None, None]}),
            "could add",
        ),
        (editors_seg(images, short), "end early"),
        (renamed, "a copy of Hilum's output"),
        (misplaced, "not on the pixel grid"),
        (other_patient, "another patient"),
    ):
        series = returned(room, images, seg)
        assert (series["state"], cause in series["reason"]) == ("declined", True), series["reason"]
    assert len(room.pacs.results(images, "SR")) == 1

    # 3D Slicer imports and exports through dcmqi.
    room.pacs.results(images, "SEG")[0].save_as(tmp_path / "seg.dcm")
    call("segimage2itkimage", "--inputDICOM", tmp_path / "seg.dcm", "--outputDirectory", tmp_path)
    layers = [tmp_path / f"{number}.nrrd" for number in range(1, 9)]
    glass = SimpleITK.ReadImage(layers[-1])
    first = round(glass.TransformPhysicalPointToContinuousIndex(images[25].ImagePositionPatient)[2])
    glass[:, :, :first] = 0
    SimpleITK.WriteImage(glass, layers[-1])
    meta = json.loads((tmp_path / "meta.json").read_text()) | {"ContentCreatorName": "Test^Reader"}
    meta["segmentAttributes"] = meta["segmentAttributes"][:8]
    (tmp_path / "meta.json").write_text(json.dumps(meta))
    inputs = ("--inputImageList", ",".join(map(str, layers)), "--inputMetadata", tmp_path / "meta.json")
    sources = save_series(images, tmp_path / "ct")
    call(
        "itkimage2segimage", *inputs, "--inputDICOMDirectory", sources, "--outputDICOM", tmp_path / "new.dcm"
    )
    series = returned(room, images, dcmread(tmp_path / "new.dcm"))
    assert series["state"] == "correction", series["reason"]
    study = room.study(images, editions=2)
    assert np.array_equal(room.opacities(study) > 0, upper)
    assert (
        room.pacs.results(images, "SR")[-1].VerifyingObserverSequence[0].VerifyingObserverName
        == "Test Reader"
    )

    stale = before.copy()
    stale[30] = False  # edited from the first SEG, by someone who never saw the correction
    assert (
        "undo the correction by Test Reader"
        in returned(room, images, editors_seg(images, {"Opacity": stale}))["reason"]
    )


def test_a_prior_that_comes_late_gives_the_change_and_no_other_patient_does(room):
    patient = {"PatientID": "TWICE", "PatientBirthDate": "19600101"}
    large = (*LESIONS, LESIONS[0]._replace(radius=75), LESIONS[3]._replace(radius=70))
    current = scan(large, **patient)
    first = room.analysed(current)
    assert first["change"] is None
    room.review(first, "accepted").raise_for_status()
    room.analysed(scan(LESIONS[:2], days_ago=2, **patient | {"PatientBirthDate": "19751111"}))
    prior = room.analysed(earlier := scan(LESIONS[:1], days_ago=4, **patient))
    study = room.study(current, editions=2)
    expected = f"{prior['opacity_percent']:.0f}% to {study['opacity_percent']:.0f}% in 4 days"
    assert (study["change"], study["prior"], len(study["editions"])) == (expected, prior["id"], 2)
    assert (study["priority"], study["summary"]["priority_reasons"]) == ("urgent", ["since_prior.urgent"])
    assert expected in [each.value for each in room.pacs.results(current, "SR")[-1].iterall()]
    assert prior["change"] is None
    assert room.get("studies")["studies"][0]["id"] == study["id"]
    for image in earlier:
        image.PatientID = "MISTAKEN"
    room.analysed(earlier)
    assert room.study(current, editions=3)["change"] is None


def test_a_zip_is_uploaded_and_its_faults_are_named(room):
    images, buffer = scan(PatientName="Müller^Zoë"), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, image in enumerate(images):
            image.SpecificCharacterSet = "ISO_IR 192"
            image.save_as(encoded := io.BytesIO(), enforce_file_format=True)
            archive.writestr(f"../../{number}", encoded.getvalue())
        archive.writestr("cut.dcm", encoded.getvalue()[:-999])
        archive.writestr("readme.txt", "text")
    answer = room.api.post("uploads", content=buffer.getvalue()).json()
    assert (answer["stored"], answer["ignored"], answer["refused"][0][:7]) == (len(images), 1, "cut.dcm")
    assert "The zip is corrupt" in room.api.post("uploads", content=buffer.getvalue()[:5000]).json()["detail"]
    study = room.study(images)
    assert [each["id"] for each in room.get("studies", q="zoe, MULLER")["studies"]] == [study["id"]]
    assert "ller" not in room.node.log

    status = room.get("status")
    assert {"queue", "segment", "encode"} < {each["name"] for each in status["stages"]}
    assert room.api.post("echo", json={"destination": "ELSE@127.0.0.1:1"}).status_code == 404


def test_a_result_that_the_pacs_does_not_take_is_in_trouble(room, monkeypatch):
    images = scan()
    monkeypatch.setattr(room.pacs, "answer", lambda _: 0xA700)
    room.node.send(images)
    listed = room.node.until(lambda: (found := room.get("studies", trouble=True))["studies"] and found)
    assert [each["patient_id"] for each in listed["studies"]] == [images[0].PatientID]
    assert listed["total"] == listed["counts"]["trouble"] == 1
    assert [each["patient_id"] for each in room.get("status")["troubled"]] == [images[0].PatientID]
    monkeypatch.undo()
    room.api.post("retry", json={}).raise_for_status()
    assert not room.study(images)["trouble"]
    assert room.get("studies", trouble=True)["total"] == 0


def test_a_declined_study_is_in_sight_with_its_reason(room):
    study = room.analysed(scan(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1])
    listed = room.get("studies", state="declined")
    assert study["id"] in [each["id"] for each in listed["studies"]]
    assert (study["priority"], study["reason"]) == ("not_assessed", "It is a localizer, not a volume.")
    lines = room.get("studies")["studies"]
    order = [
        (["urgent", "high", "not_assessed", "routine"].index(each["priority"]), each["received_at"])
        for each in lines
    ]
    assert order == sorted(order)
    assert sum(listed["counts"]["state"].values()) == len(lines)
    assert room.api.post(f"studies/{study['id']}/seen").json()["seen_by"] == "chief (token)"
    assert room.get("studies")["total"] == len(lines) - 1
