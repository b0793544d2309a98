"""Receivers of flags on loopback, and a ledger in which results are published without any analysis."""

import json
import socketserver
import ssl
import threading
import time
import uuid
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import hl7
from sqlalchemy import select, update

from hilum.node import flags, outbox
from hilum.node.demo import HOST
from hilum.node.ledger import Ledger
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow, StudyRow, Table

SECRET = f"whsec_{b64encode(b'a key that only the tests use.').decode()}"
SYSTEM = "urn:oid:1.2.3"
PATIENT = {
    "patient_id": "P-17",
    "accession_number": "A-42",
    "patient_name": "Doe^Jane",
    "birth_date": "19600229",
    "sex": "F",
}


class _Receiver(socketserver.ThreadingTCPServer):
    """Keeps all that it is sent. `answer` gives the reply's bytes, in parts."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, handler, port=0, certificate=None):
        super().__init__((HOST, port), handler)
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.received, self.address = [], f"{HOST}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def reply(self, connection, request):
        self.received.append(request)
        with suppress(OSError):
            for part in self.answer(request):
                connection.sendall(part)


class Ris(_Receiver):
    def __init__(self, port=0):
        self.answer = acknowledge
        super().__init__(_Mllp, port)


class Web(_Receiver):
    """A FHIR server at /r4, and a webhook at any other path."""

    def __init__(self, certificate=None):
        self.answer = accept
        super().__init__(_Http, certificate=certificate)
        self.url = f"http{'s' * bool(certificate)}://{self.address}"

    def bodies(self, path):
        return [json.loads(each.body) for each in self.received if each.path.startswith(path)]


class _Mllp(socketserver.BaseRequestHandler):
    def handle(self):
        block = b""
        while not block.endswith(b"\x1c\r"):
            if not (part := self.request.recv(4096)):
                return
            block += part
        assert block.startswith(b"\x0b")
        self.server.reply(self.request, hl7.parse(block[1:-2].decode()))


class _Http(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.reply(self.request, self)

    def do_GET(self):
        self.do_POST()


def framed(text):
    return [b"\x0b", text.encode(), b"\x1c\r"]


def acknowledge(message, code="AA"):
    return framed(str(message.create_ack(code)))


def response(status, document=None, headers=""):
    body = json.dumps(document or {})
    return [f"HTTP/1.1 {status} Status\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()]


def accept(request, status="201 Created"):
    if request.path == "/r4/metadata":
        return response(200, {"resourceType": "CapabilityStatement", "fhirVersion": "4.0.1"})
    entries = [{"response": {"status": status}} for _ in json.loads(request.body).get("entry", ())]
    return response(200, {"resourceType": "Bundle", "type": "transaction-response", "entry": entries})


def destinations(ris, web):
    return {
        "hl7_to": [ris.address],
        "fhir_to": f"{web.url}/r4",
        "fhir_to_token": "hidden-token",
        "webhook_url": f"{web.url}/hook/hidden-path?key=hidden-query",
        "webhook_key": SECRET,
    }


def outcome(priority="high", percent=31.04, verdict=None, **findings):
    found = {"label": "Opacities", "value": "suggest pneumonia", "unit": "", "flag": priority != "routine"}
    return {
        "priority": priority,
        "priority_reasons": ["diagnosis.flag"] * (priority != "routine"),
        "opacity_percent": percent,
        "findings": {"diagnosis": found, **findings},
        "warnings": [],
        "review": verdict and {"verdict": verdict, "reader": "Ada", "at": 0},
        "dicom": {},
    }


class Site:
    """The outbox of a node, stepped by hand."""

    def __init__(self, folder, **settings):
        self.ledger, self.spool = Ledger(folder), Spool(folder)
        Table.metadata.create_all(self.ledger.engine)
        self.configure(**settings)

    def configure(self, **settings):
        self.settings = Settings(**{"fhir_systems": {"": SYSTEM}} | settings)
        transports = outbox.transports(self.settings)
        self.couriers = [outbox.Courier(self.ledger, self.spool, each) for each in transports]
        with self.ledger.write() as session:
            outbox.readdress(session, self.settings)

    def publish(self, result=None, after=None, **header):
        """A new study's result, or one that replaces the job `after`. Returns the job's id."""
        now = time.time()
        with self.ledger.write() as session:
            earlier = session.get_one(JobRow, after) if after else None
            series = earlier.series if earlier else _new_series(now)
            for name, value in header.items():
                setattr(series, name, value)
            job = JobRow(name=uuid.uuid4().hex, patient_id=series.patient_id, inputs="", state="analysed")
            job.queued_at = job.due_at = job.published_at = now
            job.series, job.predecessor, job.outcome = series, earlier, result or outcome()
            session.add(job)
            session.flush()
            outbox.enqueue(job, self.settings)
            return job.id

    def conclude_again(self, job):
        with self.ledger.write() as session:
            outbox.enqueue(session.get_one(JobRow, job), self.settings)

    def change(self, table, *where, **values):
        with self.ledger.write() as session:
            session.execute(update(table).where(*where).values(values))

    def deliver(self):
        """Skip every pause, and send until nothing is due."""
        self.change(DeliveryRow, due_at=0)
        for courier in self.couriers:
            while courier.step() == 0:
                self.change(DeliveryRow, DeliveryRow.due_at > 0, due_at=time.time() + 3600)

    def rows(self, *columns):
        with self.ledger.read() as session:
            rows = session.scalars(select(DeliveryRow).order_by(DeliveryRow.id))
            return [tuple(getattr(row, name) for name in columns) for row in rows]

    def state(self, job):
        with self.ledger.read() as session:
            return flags.state_of(session.get_one(JobRow, job), self.settings)


def _new_series(now):
    study = StudyRow(study_instance_uid=f"2.25.{uuid.uuid4().int}")
    rest = dict.fromkeys(("series_instance_uid", "number", "description", "sender"), "1")
    times = dict.fromkeys(("studied_at", "first_at", "last_at"), now)
    return SeriesRow(study=study, state="analysed", **PATIENT, **rest, **times)
