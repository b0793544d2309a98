"""DICOM, Redis and the web over TLS, against the real programs."""

import json
import shutil
import socket
from contextlib import ExitStack

import pytest
import redis
from kombu.exceptions import ContentDisallowed, OperationalError
from pydicom import uid
from pynetdicom.presentation import build_context

from hilum.node import listener, network, tls
from hilum.node.broker import TASK, Broker
from hilum.node.demo import HOST, free_port
from hilum.node.door import Stored
from hilum.node.retrieval import Archive
from hilum.node.settings import Destination, Settings, SettingsError, load_settings
from hilum.phantom.series import save_series
from tests.security.kit import new_door, receiving
from tests.support.programs import call, need
from tests.support.scans import noise_images
from tests.support.servers import Orthanc, Server, store_all

PASSWORD = "p@ss;w/rd #SECRET"


def echoes(port, *options):
    return call("echoscu", *options, HOST, port, check=False).returncode == 0


def as_peer(files, ca):
    return "+tls", files.key, files.certificate, "+cf", ca


def store(destination, images):
    contexts = [build_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)]
    association = network.associate("HILUM", destination, contexts)
    store_all(association, images)
    association.release()


def test_only_a_sender_with_a_trusted_certificate_stores_over_tls(pki, tmp_path, caplog):
    files = list(save_series(noise_images((2, 300, 300)), tmp_path / "ct").iterdir())
    with receiving(tmp_path, tls_port=free_port(), **pki.settings) as node:
        call("storescu", *as_peer(pki.peer, pki.ca), HOST, node.tls_port, *files)
        assert len(list(node.spool.incoming.iterdir())) == 2
        assert not echoes(node.tls_port, *as_peer(pki.stranger, pki.ca))
        assert not echoes(node.tls_port, "+tla", "+cf", pki.ca)
        assert not echoes(node.tls_port)
        assert echoes(node.port)
    assert "its certificate is refused" in caplog.text
    assert "peer did not return a certificate" in caplog.text


def test_a_sender_can_be_held_to_tls_and_so_can_the_whole_node(pki, tmp_path):
    senders = [f"CT1@tls://{HOST}", f"OLD@{HOST}"]
    with receiving(tmp_path, tls_port=free_port(), senders=senders, **pki.settings) as node:
        for title, plain, secure in (("CT1", False, True), ("OLD", True, True), ("STRANGER", False, False)):
            assert echoes(node.port, "-aet", title) is plain
            assert echoes(node.tls_port, "-aet", title, *as_peer(pki.peer, pki.ca)) is secure
    with receiving(tmp_path, port=(port := free_port()), tls_port=port, **pki.settings):
        assert (echoes(port), echoes(port, *as_peer(pki.peer, pki.ca))) == (False, True)


def test_stalled_handshakes_keep_nobody_out(pki, tmp_path):
    with ExitStack() as stack:
        node = stack.enter_context(receiving(tmp_path, tls_port=free_port(), **pki.settings))
        for _ in range(listener.MAX_WAITING + 5):
            stack.enter_context(socket.create_connection((HOST, node.tls_port))).sendall(b"\x16\x03\x01")
        assert echoes(node.tls_port, "-ta", 10, *as_peer(pki.peer, pki.ca))


def test_the_server_is_verified_and_its_certificate_can_be_renewed(pki, tmp_path):
    own = {"tls_certificate": tmp_path / "pem", "tls_key": tmp_path / "key"}

    def install(files):
        shutil.copy(files.certificate, own["tls_certificate"])
        shutil.copy(files.key, own["tls_key"])

    install(pki.misnamed)
    with receiving(tmp_path, tls_port=free_port(), tls_ca=pki.ca, **own) as node:
        destination = Destination.parse(f"HILUM@tls://{HOST}:{node.tls_port}")

        def echo(files, ca):
            tls.call_with(tls.Credentials(files.certificate, files.key, ca))
            network.echo("HILUM", destination)

        with pytest.raises(network.UnreachableError, match=r"TLS failed: .*mismatch"):
            echo(pki.peer, pki.ca)
        install(pki.node)
        echo(pki.peer, pki.ca)
        echo(pki.peer, pki.node.certificate)
        for files, ca in ((pki.peer, pki.other_ca), (pki.peer, None), (pki.stranger, pki.ca)):
            with pytest.raises(network.UnreachableError, match="TLS failed"):
                echo(files, ca)
        with pytest.raises(network.UnreachableError, match="TLS failed"):
            network.echo("HILUM", node.plain._replace(tls=True))  # it never falls back


class Storescp(Server):
    def __init__(self, folder, pki):
        super().__init__(folder)
        self.pki = pki

    def command(self):
        return [need("storescp"), *as_peer(self.pki.peer, self.pki.ca), str(self.port)]

    def answers(self):
        return echoes(self.port, *as_peer(self.pki.peer, self.pki.ca))


def test_dcmtk_takes_objects_from_a_node_with_an_encrypted_key(pki, tmp_path):
    call("openssl", "pkey", "-in", pki.node.key, "-out", tmp_path / "key", "-aes128", "-passout", "pass:word")
    values = pki.settings | {"tls_key": tmp_path / "key"}
    with pytest.raises(SettingsError, match="tls_key_password"):
        load_settings(**values)
    tls.call_with(load_settings(**values, tls_key_password="word").credentials)
    with Storescp(tmp_path, pki) as pacs:
        store(Destination("PACS", HOST, pacs.port, tls=True), noise_images((2, 300, 300)))
    assert len(list(tmp_path.glob("CT.*"))) == 2


class TlsOrthanc(Orthanc):
    def __init__(self, folder, pki, node_port):
        super().__init__(folder)
        hilum = {"AET": "HILUM", "Host": HOST, "Port": node_port, "UseDicomTls": True}
        self.more = {
            "DicomTlsEnabled": True,
            "DicomTlsCertificate": str(pki.peer.certificate),
            "DicomTlsPrivateKey": str(pki.peer.key),
            "DicomTlsTrustedCertificates": str(pki.ca),
            "DicomModalities": {"hilum": hilum},
        }

    def command(self):
        command, file = super().command(), self.folder / "orthanc.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | self.more))
        return command


def test_orthanc_is_stored_to_queried_and_retrieved_from_over_tls(pki, tmp_path):
    images = noise_images((1, 1500, 1500), PatientID="P")  # large enough to wait on disk
    study, series = images[0].StudyInstanceUID, [images[0].SeriesInstanceUID]
    tls.call_with(Settings(**pki.settings).credentials)
    with (
        receiving(tmp_path, tls_port=free_port(), **pki.settings) as node,
        TlsOrthanc(tmp_path / "orthanc", pki, node.tls_port) as orthanc,
    ):
        store(source := Destination("ORTHANC", HOST, orthanc.port, tls=True), images)
        archive, (door, fetched) = Archive("HILUM", source), new_door(tmp_path / "fetched")
        assert [each.uid for each in archive.studies(None, patient_id="P")] == [study]
        for method, events in (("get", fetched), ("move", node.events)):
            assert archive.retrieve(method, study, series, door, lambda: None).all
            assert [each.instance.matrix for each in events if isinstance(each, Stored)] == [(1500, 1500)]


class TlsRedis(Server):
    def __init__(self, folder, pki, files):
        super().__init__(folder)
        self.url = f"rediss://{HOST}:{self.port}/0"
        (folder / "redis.conf").write_text(
            f'bind {HOST}\nport 0\nsave ""\ntls-port {self.port}\nrequirepass "{PASSWORD}"\n'
            f"tls-cert-file {files.certificate}\ntls-key-file {files.key}\ntls-ca-cert-file {pki.ca}\n"
        )

    def command(self):
        return [need("redis-server"), "redis.conf"]

    def answers(self):
        return "Ready to accept" in self.log


def test_redis_is_verified_and_takes_a_password_from_a_file(pki, tmp_path, monkeypatch, caplog):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    monkeypatch.setenv("HILUM_BROKER_PASSWORD_FILE", str(tmp_path / "password"))
    new_door(tmp_path)
    own = {"broker_certificate": pki.node.certificate, "broker_key": pki.node.key}

    def broker(server, **values):
        return Broker(tmp_path, load_settings(broker=server.url, **values).broker_url)

    def refused(server, cause, **values):
        with pytest.raises((OperationalError, redis.RedisError), match=cause) as error:
            broker(server, **values).connect()
        assert "SECRET" not in str(error.value)

    with TlsRedis(tmp_path / "a", pki, pki.peer) as server:
        working = broker(server, broker_ca=pki.ca, **own)
        working.send(["job"])
        assert working.depth() == 1
        with working.connect() as connection:
            assert "SECRET" not in connection.as_uri()
        refused(server, "CERTIFICATE_VERIFY_FAILED")
        refused(server, "CERTIFICATE_VERIFY_FAILED", broker_ca=pki.other_ca, **own)
        refused(server, "password", broker_ca=pki.ca, broker_password="a wrong SECRET", **own)
    with TlsRedis(tmp_path / "b", pki, pki.misnamed) as server:
        refused(server, "mismatch", broker_ca=pki.ca, **own)
    assert "SECRET" not in caplog.text


def test_a_worker_decodes_only_json(tmp_path):
    door, _ = new_door(tmp_path)
    broker, queue, outcomes = Broker(tmp_path, None), door.spool.queue_name, []
    broker.app.send_task(TASK, ("pickled",), queue=queue, serializer="pickle")
    broker.send(["plain"])

    def take(message):
        try:
            outcomes.append(message.decode()[0][0])
        except ContentDisallowed:
            outcomes.append("refused")
        message.ack()

    queues = [broker.app.amqp.queues[queue]]
    with broker.connect() as connection, broker.app.amqp.TaskConsumer(connection, queues, on_message=take):
        for _ in range(2):
            connection.drain_events(timeout=10)
    assert sorted(outcomes) == ["plain", "refused"]
