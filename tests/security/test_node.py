"""What takes a whole node to show, on one without workers."""

import os
import ssl
from copy import deepcopy

import httpx
import psutil
import pytest

from hilum.node.demo import HOST, free_port
from tests.support.programs import call
from tests.support.scans import noise_images
from tests.support.servers import Node

TOKEN = "a SECRET of some length"


@pytest.fixture(scope="module")
def node(pki, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    for name in ("", "spool", "spool/images", "queue", "plugins"):
        (folder / "hilum-data" / name).mkdir(0o777)
    (folder / "token").write_text(TOKEN + "\r\n")
    files = pki.settings | {"web_certificate": pki.node.certificate, "web_key": pki.node.key}
    settings = {key: os.path.relpath(path, folder) for key, path in files.items()}
    server = Node(folder, workers=0, web_port=free_port(), tls_port=(tls_port := free_port()), **settings)
    server.tls_port = tls_port
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HILUM_API_TOKEN_FILE", str(folder / "token"))
        server.__enter__()
    yield server
    server.kill()


def test_folders_that_were_open_are_closed(node):
    for folder in (node.data, node.spool.root):
        assert [path for path in (folder, *folder.glob("*/")) if path.stat().st_mode & 0o077] == []
    assert not any(path.stat().st_mode & 0o077 for path in node.data.glob("ledger*"))


def test_the_web_speaks_only_https_and_takes_a_token_from_a_file(node, pki):
    with httpx.Client(verify=ssl.create_default_context(cafile=pki.ca), trust_env=False) as client:
        url = f"{node.url}/api/openapi.json"
        assert url.startswith("https://")
        assert client.get(url).status_code == 401
        assert client.get(url, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        with pytest.raises(httpx.TransportError):
            client.get(url.replace("https", "http"))
    assert "SECRET" not in node.log + str(psutil.Process(node.process.pid).cmdline())


def test_the_node_opens_its_tls_port(node, pki):
    call("echoscu", "+tls", pki.peer.key, pki.peer.certificate, "+cf", pki.ca, HOST, node.tls_port)


def test_a_series_partly_resent_under_another_patient_is_declined_until_all_of_it_is(node):
    images = noise_images(PatientID="FIRST")
    node.send(images)
    node.until(lambda: node.state(images) == "queued")
    others = deepcopy(images)
    for image in others:
        image.PatientID = "SECOND"
    node.send(others[:5])
    node.until(lambda: node.state(images) == "declined")
    assert node.series(images)[0]["reason"] == "Its images name more than one patient."
    assert node.series(images)[0]["patient_id"] == "FIRST"
    node.send(others[5:])
    node.until(lambda: node.state(images) == "queued")
    assert node.series(images)[0]["patient_id"] == "SECOND"
