"""Priors and `hilum fetch`, against Orthanc. The node has `senders` set, and the tests share it."""

import json
from datetime import datetime, timedelta
from io import BytesIO
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

import pytest
from pydicom import dcmread, uid
from sqlalchemy import select
from typer.testing import CliRunner

from hilum.cli import app
from hilum.node.archive_check import check_archive
from hilum.node.demo import HOST
from hilum.node.importer import find_study
from hilum.node.ledger import Ledger
from hilum.node.network import UnreachableError
from hilum.node.settings import load_settings
from hilum.node.tables import FetchRow, SeriesRow
from tests.support.scans import LEFT_LESION, chest_images, noise_images, to_jpeg_2000
from tests.support.servers import Node, Orthanc

NOW = datetime.now()


class Archive(Orthanc):
    node_port, allows_get = 0, True

    def command(self):
        command, self._earlier = super().command(), len(self.log)
        path = self.folder / "orthanc.json"
        node = {"AET": "HILUM", "Host": HOST, "Port": self.node_port, "AllowGet": self.allows_get}
        extra = {"DicomModalities": {"hilum": node}, "SyncStorageArea": False, "DefaultEncoding": "Utf8"}
        path.write_text(json.dumps(json.loads(path.read_text()) | extra))
        return command

    def answers(self):
        return "Orthanc has started" in self.log[self._earlier :]

    def post(self, path, body):
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{self.http_port}/{path}", body) as response:
            return json.load(response)

    def keep(self, images):
        for image in images:
            image.save_as(file := BytesIO(), enforce_file_format=True)
            self.post("instances", file.getvalue())
        return images

    def reports(self, images):
        query = {"StudyInstanceUID": images[0].StudyInstanceUID, "Modality": "SR"}
        found = self.post("tools/find", json.dumps({"Level": "Instance", "Query": query}).encode())
        reports = [dcmread(BytesIO(self.fetch(f"instances/{each}/file"))) for each in found]
        return sorted(reports, key=lambda report: report.SeriesNumber)


@pytest.fixture(scope="module")
def site(by_rule, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pacs = Archive(folder / "pacs")
    senders = [f"SCANNER@{HOST}", f"ORTHANC@{HOST}"]
    settings = {"send_to": [pacs.address], "priors_from": pacs.address, "quiet_seconds": 0.5}
    node = Node(folder / "node", host=HOST, senders=senders, **settings)
    pacs.node_port = node.port
    with pacs, node:
        yield node, pacs


def scan(patient, days_ago, **attributes):
    moment = NOW - timedelta(days_ago)
    return {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientID": patient,
        "PatientName": "Doe^Jo",
        "PatientBirthDate": "19600203",
        "StudyDate": f"{moment:%Y%m%d}",
        "StudyTime": f"{moment:%H%M%S}",
        "StudyInstanceUID": uid.generate_uid(None),
    } | attributes


def chest(patient, days_ago, **attributes):
    lesions = {"lesions": LEFT_LESION} if days_ago else {}
    return chest_images(step_mm=8, **lesions, **scan(patient, days_ago, **attributes))


def no_lungs(patient, days_ago, **attributes):
    return noise_images((8, 6, 8), 10, **scan(patient, days_ago, **attributes))


def search(node, images):
    """Its note, the studies that it tried, and whether it has ended."""
    with Ledger(node.data).read() as session:
        ours = SeriesRow.series_instance_uid == images[0].SeriesInstanceUID
        row = session.scalar(select(FetchRow).join(SeriesRow).where(ours))
        return (row.note or "", row.tried, row.due_at is None) if row else ("", [], False)


def searched(node, images):
    node.until(lambda: search(node, images)[2])
    return search(node, images)[:2]


def marks(node, images):
    with Ledger(node.data).read() as session:
        study = find_study(session, images[0].StudyInstanceUID)
        return study and (bool(study.fetched_until), study.pulled)


def uids(*studies):
    return [images[0].StudyInstanceUID for images in studies]


def fetch(node, *arguments):
    options = ["--config", str(node.folder / "hilum.toml"), "--data", str(node.data)]
    with patch("hilum.node.logs.configure_logging"):  # it would outlast the command
        done = CliRunner().invoke(app, ["fetch", *options, *arguments])
    assert isinstance(done.exception, SystemExit | None), done.exception
    return done.exit_code, done.output


def test_the_change_since_the_last_chest_ct_reaches_the_second_report(site):
    node, pacs = site
    patient = "Ж-4711"
    older = pacs.keep(no_lungs(patient, 30, StudyDescription="CT CHEST"))
    prior = pacs.keep(
        [to_jpeg_2000(image) for image in chest(patient, 4, StudyDescription="CT Chest/Abdomen")]
    )
    same_study = {"StudyInstanceUID": prior[0].StudyInstanceUID}
    pacs.keep(no_lungs(patient, 4, SeriesDescription="Topogram", **same_study)[:1])
    pacs.keep(no_lungs(patient, 4, SeriesDescription="Chest COR 3mm", **same_study))
    unnamed_head = pacs.keep(no_lungs(patient, 3))
    head = pacs.keep(no_lungs(patient, 2, StudyDescription="CT^HEAD_WO"))
    node.send(current := chest(patient, 0))

    assert searched(node, current) == ("The earlier CT was fetched from the PACS.", uids(unnamed_head, prior))
    node.until(lambda: len(pacs.reports(current)) == 2)
    first, second = (report.to_json() for report in pacs.reports(current))
    assert "in 4 days" in second
    assert "in 4 days" not in first
    assert [(each["state"], each["images"]) for each in node.settled(prior)] == [("analysed", len(prior))]
    assert pacs.reports(prior) == []
    assert [marks(node, each) for each in (current, prior, head, older)] == [
        (False, False),
        (True, False),
        None,
        None,
    ]
    assert not any(text in node.log for text in ("4711", "Doe", *uids(prior)))

    assert fetch(node, "--since", prior[0].StudyDate, "--until", prior[0].StudyDate)[0] == 0
    node.until(lambda: pacs.reports(prior))
    assert marks(node, prior) == (False, True)


def test_no_look_alike_is_fetched(site):
    node, pacs = site
    others = [pacs.keep(no_lungs(each, 5)[:1]) for each in ("AB-1", "AB-12", "ab*1", "AB?1", "ÄB*1")]
    others.append(pacs.keep(no_lungs("AB*1", 5, PatientName="Roe^Al", PatientBirthDate="19710101")[:1]))
    node.send(current := chest("AB*1", 0))
    note, tried = searched(node, current)
    assert ("date of birth" in note, tried) == (True, [])
    assert not any(marks(node, each) for each in others)


@pytest.mark.parametrize("method", ["get", "move"])
def test_fetch_pulls_by_accession_number_and_says_what_it_did_not(site, method):
    node, pacs = site
    wanted = pacs.keep(chest(method, 400, AccessionNumber=f"{method}1"))
    other = pacs.keep(no_lungs("other", 400, AccessionNumber=f"{method}12"))
    status, output = fetch(node, f"{method}1", "--dry-run")
    assert (status, marks(node, wanted)) == (0, None)
    assert f"1 series, {len(wanted)} images" in output

    status, output = fetch(node, f"{method}1,{method}*", "--retrieve-by", method)
    assert (status, output.splitlines()[-2]) == (1, "1 retrieved, 1 not found.")
    assert [each["state"] for each in node.settled(wanted)] == ["delivered"]
    assert (marks(node, wanted), marks(node, other)) == ((False, True), None)
    status, output = fetch(node, f"{method}1")
    assert (status, output.splitlines()[-1]) == (0, "1 already here.")


def test_fetch_takes_dates_as_people_type_them(site):
    node, pacs = site
    for day, description in (("0304", "Thorax"), ("0305", "CT Brain"), ("0314", "Chest"), ("0403", "Chest")):
        pacs.keep(no_lungs("dated", 0, StudyDate=f"2021{day}", StudyDescription=description))
    for since, until in (
        ("2021-03-04", "20210313"),
        ("4.3.2021", "13 March 2021"),
        ("3/4/2021", "3/13/2021"),
    ):
        status, output = fetch(node, "--since", since, "--until", until, "--dry-run")
        assert (status, output.splitlines()[-1]) == (0, "1 to retrieve, 1 skipped.")
    for mistake, message in (
        (["--since", "3/4/2021"], "another order"),
        (["--since", "today", "--until", "yesterday"], "is after"),
        (["A1", "--until", "today"], "--since"),
        (["A1", "--from", "pacs:104"], "AE@host:port"),
        ([], "Name accession numbers"),
    ):
        status, output = fetch(node, *mistake)
        assert (status, message in output) == (2, True)


def test_doctor_says_what_the_pacs_needs(site):
    node, _ = site

    def check(**options):
        settings = load_settings(node.folder / "hilum.toml", **options)
        return check_archive(settings, settings.priors_from)

    assert "offers C-GET and C-MOVE" in check()
    with pytest.raises(UnreachableError, match="STRANGER"):
        check(ae_title="STRANGER")
    with pytest.raises(UnreachableError, match="add ORTHANC at its address to `senders`"):
        check(senders=[f"SCANNER@{HOST}"], retrieve_by="move")


def test_a_pacs_that_was_away_and_allows_no_get_is_asked_again_and_moves(site):
    node, pacs = site
    prior = pacs.keep(chest("away", 9, AccessionNumber="away1"))
    refused = pacs.keep(no_lungs("refused", 9, AccessionNumber="refused1"))
    pacs.kill()
    node.send(current := chest("away", 0))
    node.until(lambda: "will be asked again" in search(node, current)[0])
    status, output = fetch(node, "away1")
    assert (status, "does not answer" in output) == (1, True)
    pacs.allows_get = False
    pacs.start()
    assert searched(node, current)[1] == uids(prior)
    node.until(lambda: len(pacs.reports(current)) == 2)
    assert pacs.reports(prior) == []

    status, output = fetch(node, "refused1", "--retrieve-by", "get")
    assert (status, "C-GET" in output, marks(node, refused)) == (1, True, None)
