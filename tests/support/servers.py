"""Real servers on loopback: Redis, Orthanc, a small PACS that can misbehave, and the node itself."""

import json
import re
import subprocess
import uuid
from contextlib import contextmanager, suppress
from io import BytesIO
from urllib.request import ProxyHandler, build_opener

import httpx
import psutil
import redis
from pydicom import dcmread
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.presentation import build_context
from sqlalchemy import select

from hilum.node import network, overview
from hilum.node.demo import HOST, UNDER_WAY, free_port
from hilum.node.ledger import Ledger
from hilum.node.settings import Destination
from hilum.node.spool import Spool
from hilum.node.tables import SeriesRow, StudyRow
from hilum.web import accounts
from tests.support.programs import BIN, need, until


class Server:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.process = folder, free_port(), None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log)
        self.until(self.answers)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def until(self, condition):
        def check():
            assert self.process.poll() is None, self.log
            return condition()

        return until(check, explain=lambda: self.log)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")


class Redis(Server):
    def command(self):
        return [need("redis-server"), "--bind", HOST, "--port", str(self.port), "--save", ""]

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    @property
    def url(self):
        return f"redis://{HOST}:{self.port}/0"

    @property
    def client(self):
        return redis.Redis.from_url(self.url)


class Orthanc(Server):
    def command(self):
        self.http_port = free_port()
        settings = {"DicomAet": "ORTHANC", "DicomPort": self.port, "HttpPort": self.http_port}
        (self.folder / "orthanc.json").write_text(json.dumps(settings))
        return [need("Orthanc"), "orthanc.json"]

    def answers(self):
        return "Orthanc has started" in self.log

    @property
    def address(self):
        return f"ORTHANC@{HOST}:{self.port}"

    def fetch(self, path):
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{self.http_port}/{path}") as response:
            return response.read()

    def get(self, path):
        return json.loads(self.fetch(path))


class Pacs:
    """Keeps every object that it is sent, repeats included. `answer` decides the status."""

    def __init__(self):
        self.port, self.objects, self.answer = free_port(), [], lambda dataset: 0
        self.address = f"PACS@{HOST}:{self.port}"
        self._entity = AE("PACS")
        self._entity.supported_contexts = AllStoragePresentationContexts

    def __enter__(self):
        self._entity.start_server((HOST, self.port), False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        return self

    def __exit__(self, *_):
        self._entity.shutdown()

    def _store(self, event):
        dataset = dcmread(BytesIO(event.encoded_dataset()))
        if not (status := self.answer(dataset)):
            self.objects.append(dataset)
        return status

    def results(self, images, modality=None):
        ours = [each for each in self.objects if each.StudyInstanceUID == images[0].StudyInstanceUID]
        return [each for each in ours if modality in (None, each.Modality)]


class Node(Server):
    """`hilum serve`, as a user starts it. `settings` go into its hilum.toml."""

    def __init__(self, folder, *options, web=False, **settings):
        super().__init__(folder)
        self._defaults = {} if web else {"web_port": 0}  # the page takes a second to start
        self.options, self.data = options, folder / "hilum-data"
        self.spool, self._ledger = Spool(self.data), Ledger(self.data)
        self.configure(**settings)

    def configure(self, **settings):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in (self._defaults | settings).items())
        (self.folder / "hilum.toml").write_text("".join(lines))

    def command(self):
        self._earlier = len(self.log)
        return [BIN / "hilum", "serve", "--port", str(self.port), *self.options]

    def answers(self):
        return "listens on" in self.log[self._earlier :]

    def warm(self):
        self.until(self.spool.warm_workers)
        return self

    @property
    def url(self):
        return self.until(lambda: re.findall(r"The worklist is at (\S+)", self.log[self._earlier :]))[0]

    def api(self, role="admin", name=None):
        """A client with a new token."""
        url = f"{self.url}/api"
        with self._ledger.write() as session:
            token = accounts.add_token(session, name or f"{role}-{uuid.uuid4().hex[:6]}", accounts.Role(role))
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120)

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    @contextmanager
    def association(self, images, ae_title="SCANNER"):
        kinds = {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}
        contexts = [build_context(*kind) for kind in kinds]
        association = network.associate(ae_title, Destination("HILUM", HOST, self.port), contexts)
        try:
            yield association
        finally:
            association.release()

    def send(self, images):
        with self.association(images) as association:
            store_all(association, images)

    def series(self, images=None):
        query = select(SeriesRow).order_by(SeriesRow.last_at, SeriesRow.id)
        if images:
            query = query.join(StudyRow).filter_by(study_instance_uid=images[0].StudyInstanceUID)
        with self._ledger.read() as session:
            return [overview.describe(session, row) for row in session.scalars(query).all()]

    def state(self, images):
        ours = [
            each for each in self.series(images) if each["series_instance_uid"] == images[0].SeriesInstanceUID
        ]
        return ours[0]["state"] if ours else None

    def settled(self, images=None):
        """The series of a study, once all that came is entered and nothing is under way."""

        def check():
            entered = not any(self.spool.incoming.iterdir())
            series = self.series(images)
            return entered and not any(each["state"] in UNDER_WAY for each in series) and series

        return self.until(check)


def store_all(association, images):
    assert [association.send_c_store(image).get("Status") for image in images] == [0] * len(images)


def sources(result):
    """How many images a SEG was made from."""
    return len(result.ReferencedSeriesSequence[0].ReferencedInstanceSequence)


def one_whole_result(node, pacs, images):
    assert [each["state"] for each in node.settled(images)] == ["delivered"]
    assert sorted(each.Modality for each in pacs.results(images)) == ["OT", "SEG", "SR"]
    assert sources(*pacs.results(images, "SEG")) == len(images)
