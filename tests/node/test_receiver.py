"""The DICOM port, on a node without workers."""

import os
import socket
import time

import psutil
import pytest
from pydicom import dcmread, uid
from pynetdicom import _config
from pynetdicom.presentation import build_context

from hilum.node import network
from hilum.node.demo import HOST
from hilum.node.settings import Destination
from hilum.node.spool import Spool
from hilum.phantom.series import save_series
from tests.support.programs import call
from tests.support.scans import SYNTAXES, noise_images, transcoded
from tests.support.servers import Node


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Node(tmp_path_factory.mktemp("node"), workers=0) as server:
        yield server


def stored(node, images):
    (series,) = node.until(lambda: not any(node.spool.incoming.iterdir()) and node.series(images))
    return list((node.spool.images / str(series["id"])).iterdir())


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_each_transfer_syntax_is_taken_and_stored_as_it_came(node, tmp_path, syntax):
    (path,) = transcoded(noise_images((1, 16, 16)), syntax, tmp_path).iterdir()
    sent = dcmread(path)
    node.send([sent])
    kept = dcmread(*stored(node, [sent]))
    assert (kept.file_meta.TransferSyntaxUID, kept.PixelData) == (syntax, sent.PixelData)


def test_a_sender_is_never_asked_to_compress_with_loss(node):
    context = build_context(
        uid.CTImageStorage, [uid.JPEG2000, uid.JPEGBaseline8Bit, uid.ExplicitVRLittleEndian]
    )
    association = network.associate("PACS", Destination("ANY", HOST, node.port), [context])
    assert association.accepted_contexts[0].transfer_syntax == [uid.ExplicitVRLittleEndian]
    association.release()


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.99])
def test_a_truncated_object_is_refused_and_the_association_goes_on(node, tmp_path, monkeypatch, kept):
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)  # sends a file as it is
    images = noise_images((2, 24, 24))
    cut, whole = sorted(save_series(images, tmp_path).iterdir())
    os.truncate(cut, int(kept * cut.stat().st_size))
    with node.association(images) as association:
        response = association.send_c_store(cut)
        assert response.Status == 0xC000
        assert response.ErrorComment.startswith("corrupt or truncated")
        assert association.send_c_store(whole).Status == 0
    assert len(stored(node, images)) == 1


def test_a_sender_that_is_slow_to_listen_still_gets_its_response(node):
    (image,) = noise_images((1, 4, 4))
    with node.association([image]) as association:
        send = association.dimse.send_msg
        association.dimse_timeout = 10
        association.dimse.send_msg = lambda *message: (send(*message), time.sleep(0.5))
        association._reactor_checkpoint.wait = lambda: time.sleep(0.01)  # as if it had missed the pause
        assert association.send_c_store(image).get("Status") == 0


def test_an_object_that_no_study_could_hold_is_refused(node):
    (image,) = noise_images((1, 4, 4), StudyInstanceUID="")
    with node.association([image]) as association:
        assert association.send_c_store(image).Status == 0xA900


def test_no_success_is_answered_when_the_disk_fails(node):
    images = noise_images((1, 4, 4))
    away = node.spool.incoming.rename(node.spool.root / "away")
    with node.association(images) as association:
        assert association.send_c_store(images[0]).Status == 0xA700
        away.rename(node.spool.incoming)
        assert association.send_c_store(images[0]).Status == 0


def test_an_image_and_its_folder_entry_are_flushed(tmp_path, monkeypatch):
    spool, flushed = Spool(tmp_path), []
    spool.create("embedded")
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor)))
    path = spool.receive(b"an image")
    assert [(each.st_ino, each.st_size) for each in flushed] == [
        (path.stat().st_ino, 8),
        (spool.incoming.stat().st_ino, spool.incoming.stat().st_size),
    ]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_dicom_values_stay_out_of_paths_logs_and_the_terminal(node):
    images = noise_images((1, 4, 4), SeriesInstanceUID="../../escaped", PatientID="\x1b[2J[red]SECRET")
    node.send(images)
    (path,) = stored(node, images)
    assert path.resolve().is_relative_to(node.spool.images)
    assert not list(node.folder.parent.rglob("escaped*"))
    assert " [2J[red]SECRET" in call("hilum", "status", "--data", node.data).stdout
    assert "SECRET" not in node.log
    assert "escaped" not in node.log


def test_bytes_that_are_not_dicom_do_no_harm(node):
    with socket.create_connection((HOST, node.port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
    call("echoscu", HOST, node.port)


def test_by_default_only_this_machine_and_this_user_get_in(node):
    listening = [
        each.laddr.ip
        for each in psutil.Process(node.process.pid).net_connections()
        if each.status == "LISTEN"
    ]
    assert set(listening) == {HOST}
    assert node.data.stat().st_mode & 0o077 == 0


def test_the_listener_never_loads_torch(node):
    node.send(images := noise_images())
    node.until(lambda: node.state(images) == "queued")
    libraries = " ".join(each.path for each in psutil.Process(node.process.pid).memory_maps())
    assert "sqlite" in libraries
    assert "torch" not in libraries
    assert "llvmlite" not in libraries


def test_a_second_node_on_the_same_folder_or_port_says_so(node, tmp_path):
    assert "Another node" in call("hilum", "serve", "--data", node.data, check=False).stderr
    taken = call("hilum", "serve", "--data", tmp_path, "--port", node.port, check=False)
    assert (taken.returncode, f"Cannot listen on {HOST}:{node.port}" in taken.stderr) == (2, True)


def test_only_named_senders_are_let_in(tmp_path):
    with Node(tmp_path, workers=0, host=HOST, senders=[f"CT1@{HOST}", "CT2@127.0.0.2"]) as node:
        for title, admitted in (("CT1", True), ("CT2", False), ("STRANGER", False)):
            assert (call("echoscu", "-aet", title, HOST, node.port, check=False).returncode == 0) is admitted
        assert "Rejected 'STRANGER'" in node.log
