"""One node and one Orthanc: STOW-RS in both directions, commitment, and routing from end to end."""

import json
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest
from pydicom import Dataset, uid

from hilum.node.archive_check import check_commitment
from hilum.node.demo import HOST
from hilum.node.network import UnreachableError
from hilum.node.outbox import transports
from hilum.node.settings import Destination, Settings
from hilum.web import accounts
from tests.node.exchange import encoded
from tests.support.programs import need
from tests.support.scans import chest_images, noise_images
from tests.support.servers import Node, Orthanc

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
KIND = 'multipart/related; type="application/dicom"; boundary="b"'
ROUTES = """
[[routes]]
name = "web"
senders = ["stow:orthanc"]
plugins = ["severity"]
send_to = ["{url}"]

[[routes]]
name = "others"
send_to = ["ORTHANC"]
"""


class WebOrthanc(Orthanc):
    def command(self):
        command, file = super().command(), self.folder / "orthanc.json"
        more = {
            "AuthenticationEnabled": True,
            "RegisteredUsers": {"hilum": "secret"},
            "Plugins": [str(PLUGIN)],
        }
        file.write_text(json.dumps(json.loads(file.read_text()) | more))
        self.url = f"http://{HOST}:{self.http_port}/dicom-web"
        return command

    def call(self, method, path, body=None):
        url = f"http://{HOST}:{self.http_port}/{path}"
        answer = httpx.request(method, url, json=body, auth=("hilum", "secret"), trust_env=False, timeout=120)
        assert answer.is_success, answer.text + self.log
        return answer.json() if answer.content else None

    def modalities(self, images):
        query = {"Level": "Series", "Expand": True, "Query": {"StudyInstanceUID": images[0].StudyInstanceUID}}
        return sorted(each["MainDicomTags"]["Modality"] for each in self.call("POST", "tools/find", query))


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    if not PLUGIN.exists():
        need("orthanc-dicomweb")
    with WebOrthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture(scope="module")
def node(tmp_path_factory, by_rule, orthanc):
    settings = {
        "send_to": [orthanc.address, orthanc.url],
        "commit_to": ["ORTHANC"],
        "stow_token": "hilum:secret",
    }
    node = Node(tmp_path_factory.mktemp("node"), web=True, **settings)
    with (node.folder / "hilum.toml").open("a") as file:
        file.write(ROUTES.format(url=orthanc.url))
    orthanc.call("PUT", "modalities/hilum", ["HILUM", HOST, node.port])
    with node:
        yield node


@pytest.fixture(scope="module")
def sender(node):
    with node.api("sender", "orthanc") as client:
        yield client


def token_of(client):
    return client.headers["Authorization"].split()[1]


def multipart(*parts):
    return (
        b"".join(b"--b\r\nContent-Type: application/dicom\r\n\r\n" + each + b"\r\n" for each in parts)
        + b"--b--"
    )


def stow(client, body, path="", **headers):
    return client.post(f"dicomweb/studies{path}", content=body, headers={"Content-Type": KIND} | headers)


def verdict(answer):
    """The status, how many were stored, and the reasons of those that were not."""
    assert answer.headers["Content-Type"] == "application/dicom+json"
    said = Dataset.from_json(answer.json())
    failed = [*said.get("FailedSOPSequence", ()), *said.get("OtherFailuresSequence", ())]
    return (
        answer.status_code,
        len(said.get("ReferencedSOPSequence", ())),
        [each.FailureReason for each in failed],
    )


def test_stow_answers_as_the_standard_says(node, sender):
    images = noise_images((3, 2, 2), Modality="MR", SOPClassUID=uid.MRImageStorage)
    images[1].add_new(0x7FE11001, "OB", bytes(5 << 20))  # so that it waits on disk
    first, second, third = map(encoded, images)
    lossy = encoded(noise_images((1, 2, 2))[0]).replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.10008.1.2.9\0")
    whole = stow(sender, iter([b"A preamble\r\n", *(bytes([each]) for each in multipart(first))]))
    assert verdict(whole) == (200, 1, [])
    assert (
        Dataset.from_json(whole.json()).ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        == images[0].SOPInstanceUID
    )
    assert verdict(stow(sender, multipart(first), f"/{images[0].StudyInstanceUID}")) == (200, 1, [])
    assert verdict(stow(sender, multipart(third), "/1.2.3")) == (409, 0, [0xA900])
    assert verdict(stow(sender, multipart(b"no DICOM", second, lossy))) == (202, 1, [0xC122, 0xC000])
    assert verdict(stow(sender, multipart(second, third)[:-20])) == (202, 1, [0xC000])
    xml = stow(sender, multipart(first), Accept="application/dicom+xml")
    assert images[0].SOPInstanceUID in ElementTree.fromstring(xml.content).itertext()

    for body in (multipart(third)[:-20], multipart(), third):
        assert stow(sender, body).status_code == 400
    for kind, status in (
        ("application/dicom", 415),
        (KIND.replace("dicom", "dicom+json"), 415),
        (KIND[:17], 400),
    ):
        assert stow(sender, multipart(third), **{"Content-Type": kind}).status_code == status
    assert [(each["images"], each["sender"]) for each in node.settled(images)] == [(2, "stow:orthanc")]


def test_a_senders_token_stores_and_does_nothing_else(node, sender):
    with (
        node.api("reviewer") as reviewer,
        httpx.Client(base_url=sender.base_url, trust_env=False) as stranger,
    ):
        assert [stow(each, multipart()).status_code for each in (reviewer, stranger)] == [403, 401]
        assert stow(stranger, b"").headers["WWW-Authenticate"].startswith("Basic ")
        assert [sender.get(path).status_code for path in ("studies", "status")] == [403, 403]
        assert sender.post("uploads").status_code == 403
        for password, status in ((token_of(sender), 400), ("wrong", 401), (token_of(reviewer), 403)):
            stranger.auth = ("anyone", password)
            assert (stow(stranger, b"").status_code, stranger.get("studies").status_code) == (status, 401)
    with pytest.raises(accounts.AccountError, match="Only a token"):
        accounts.set_user(None, "ada", accounts.Role.SENDER, "hash")


def test_orthanc_sends_by_stow_and_gets_its_result_so(node, sender, orthanc):
    images, login = chest_images(step_mm=10), ("hilum", "secret")
    with httpx.Client(auth=login, trust_env=False, headers={"Content-Type": KIND}) as client:
        client.post(f"{orthanc.url}/studies", content=multipart(*map(encoded, images))).raise_for_status()
    server = {"Url": f"{node.url}/api/dicomweb/", "Username": "any", "Password": token_of(sender)}
    orthanc.call("PUT", "dicom-web/servers/hilum", server)
    study = orthanc.call(
        "POST", "tools/find", {"Level": "Study", "Query": {"StudyInstanceUID": images[0].StudyInstanceUID}}
    )
    orthanc.call("POST", "dicom-web/servers/hilum/stow", {"Resources": study})
    (series,) = node.settled(images)
    assert (series["state"], series["images"]) == ("delivered", len(images))
    assert {each["destination"] for each in series["deliveries"]} == {orthanc.url}
    assert list(json.loads((node.data / series["results"][0] / "result.json").read_text())["findings"]) == [
        "severity"
    ]
    assert orthanc.modalities(images) == ["CT", "OT", "SEG", "SR"]
    assert "secret" not in node.log


def test_orthanc_commits_to_the_result_of_an_urgent_study(node, orthanc):
    images = chest_images(step_mm=10)
    with node.association(images) as association:
        assert {association.send_c_store(each, priority=1).Status for each in images} == {0}
    (series,) = node.settled(images)
    assert (series["state"], series["route"]["urgent"]) == ("delivered", True)
    fates = [(each["destination"], each["commitment"], each["attempts"]) for each in series["deliveries"]]
    assert fates == [(orthanc.address, "given", 1)] * 3
    assert orthanc.modalities(images) == ["OT", "SEG", "SR"]


def test_the_doctor_tries_commitment_a_url_and_its_token(orthanc):
    def echo(url, token):
        return transports(Settings(send_to=url, stow_token=token))[0].echo()

    assert "To report" in check_commitment(Settings(), Destination.parse(orthanc.address))
    assert "the path and the token pass" in echo(orthanc.url, "hilum:secret")
    for url, token, status in ((orthanc.url, "hilum:wrong", 401), (f"{orthanc.url}x", "hilum:secret", 404)):
        with pytest.raises(UnreachableError, match=f"answered {status}"):
            echo(url, token)
