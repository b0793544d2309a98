"""A ledger with real images and results and no analysis, and a PACS that commits, or takes only pictures."""

import shutil
import threading
import time
from io import BytesIO

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.dimse_messages import N_ACTION_RSP
from pynetdicom.presentation import build_context

from hilum.node import jobs, outbox, overview, routing
from hilum.node.door import Door
from hilum.node.intake import Intake
from hilum.node.outbox.commitment import PUSH_MODEL, PUSH_MODEL_INSTANCE, Committer
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow
from tests.node.worklists import Site, outcome
from tests.support.servers import Pacs


def encoded(image):
    image.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()


class Desk(Site):
    def __init__(self, folder, **settings):
        Spool(folder).create("embedded")
        super().__init__(folder, **settings)
        self.intake = Intake(self.ledger, self.spool)
        self.door = Door(self.spool, self.intake.events.append)

    def configure(self, **settings):
        self.settings = Settings(data=self.spool.root.parent, **settings)
        self.carriers = outbox.carriers(self.settings, self.ledger, self.spool)
        self.couriers = [each for each in self.carriers if not isinstance(each, Committer)]
        with self.ledger.write() as session:
            outbox.readdress(session, self.settings)

    def receive(self, images, sender="CT1", **options):
        """Returns the series' number."""
        visit = self.door.open()
        for image in images:
            self.door.admit(visit, sender, encoded(image), **options)
        self.door.close(visit, released=True)
        self.intake.step()
        with self.ledger.read() as session:
            return (
                session.query(SeriesRow).filter_by(series_instance_uid=images[0].SeriesInstanceUID).one().id
            )

    def queue(self, series):
        with self.ledger.write() as session:
            row = session.get_one(SeriesRow, series)
            inputs = jobs.inputs_of(jobs.digests(session, series))
            jobs.create(row, inputs, jobs.Context({}, None, None), jobs.latest_published([row]))
            routing.assign(row, self.settings)
            session.flush()
            return row.jobs[-1].id

    def conclude(self, series, files=None, result=None):
        """Publishes a new result, which replaces any earlier one. Returns the job's id."""
        number = self.queue(series)
        with self.ledger.write() as session:
            job = session.get_one(JobRow, number)
            job.state = job.series.state = "analysed"
            job.published_at, job.outcome = time.time(), result or outcome()
            job.series.study.due_at = None
            if files:
                shutil.copytree(files, self.spool.results / job.name)
            outbox.enqueue(job, self.settings)
        return number

    def owed(self, job):
        """The destinations of a result."""
        return {destination for each, destination in self.rows("job_id", "destination") if each == job}

    def status(self):
        with self.ledger.read() as session:
            return overview.list_series(session, 1)[-1]

    def retry(self, *series):
        with self.ledger.write() as session:
            overview.retry(session, series)

    def step(self):
        for each in self.carriers:
            while each.step() == 0:
                pass

    def time_passes(self):
        self.change(DeliveryRow, due_at=0)


class FussyPacs(Pacs):
    def __init__(self, *classes):
        super().__init__()
        self._entity.supported_contexts = []  # or it adds to them
        self._entity.supported_contexts = [build_context(each) for each in classes]


class CommittingPacs(Pacs):
    """Reports on the same association. `keeps` says which objects it commits to, or is None for silence."""

    def __init__(self):
        super().__init__()
        self.requests, self.keeps = [], lambda item: True
        self._entity.add_supported_context(PUSH_MODEL)

    def __enter__(self):
        handlers = [
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_N_ACTION, self._action),
            (evt.EVT_DIMSE_SENT, self._answered),
        ]
        self._entity.start_server(("127.0.0.1", self.port), False, evt_handlers=handlers)
        return self

    def _action(self, event):
        self.requests.append(event.action_information)
        return 0, None

    def _answered(self, event):
        if isinstance(event.message, N_ACTION_RSP) and self.keeps:
            report = report_on(self.requests[-1], self.keeps)
            threading.Timer(0.05, send_report, (event.assoc, report)).start()


def report_on(request, keeps=lambda item: True):
    report = Dataset()
    report.TransactionUID = request.TransactionUID
    report.ReferencedSOPSequence = [item for item in request.ReferencedSOPSequence if keeps(item)]
    if lost := [item for item in request.ReferencedSOPSequence if not keeps(item)]:
        for item in lost:
            item.FailureReason = 0x0112
        report.FailedSOPSequence = lost
    return report


def send_report(association, report):
    kind = 2 if "FailedSOPSequence" in report else 1
    return association.send_n_event_report(report, kind, PUSH_MODEL, PUSH_MODEL_INSTANCE)[0].get("Status")
