"""A node's parts in one thread, with no server: a test takes each step itself."""

import time
from functools import partial

from sqlalchemy import select, update

from hilum.analysis.pipeline import analyse
from hilum.node import overview, worker
from hilum.node.coordinator import Coordinator
from hilum.node.dispatcher import Dispatcher
from hilum.node.door import Door
from hilum.node.ledger import Ledger
from hilum.node.retention import DAY, Retention
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow, Table
from tests.support.faults.cases import make_case

BY_RULE = partial(analyse, segmenter="rule", device="cpu")


class Queue(list):
    """Stands in for the broker."""

    send, depth = list.extend, list.__len__


class Desk:
    def __init__(self, folder, **settings):
        self.folder, self.queue, self._cases = folder, Queue(), 0
        usual = {"send_to": "PACS@127.0.0.1:104", "quiet_seconds": 1e-6, "min_free_gb": 0}  # nothing is sent
        self.settings = Settings(data=folder, **usual | settings)
        self.spool, self.ledger = Spool(folder, self.settings.min_free_gb), Ledger(folder)
        self.spool.create("embedded")
        Table.metadata.create_all(self.ledger.engine)
        self.restart()

    def restart(self):
        self.coordinator = Coordinator(self.settings, self.ledger, self.spool, lambda: None)
        self.coordinator.intake.recover()
        self.dispatcher = Dispatcher(self.ledger, self.spool, self.queue, self.settings)
        self.door = Door(self.spool, self.coordinator.intake.events.append)

    def case(self, kind="plain"):
        self._cases += 1
        return make_case(self._cases, kind, self.folder / "sent")

    def receive(self, files=None):
        association = self.door.open()
        for file in files or self.case().series[0].files:
            self.door.admit(association, "CT", file.read_bytes())
        self.door.close(association, released=True)
        self.step()

    def step(self):
        """As if every pause had passed."""
        self.coordinator.look_soon()
        self.coordinator.step()
        self.change(JobRow, due_at=0)
        self.dispatcher.step()

    def work(self, run=BY_RULE):
        """One job."""
        healthy = worker.perform(self.spool, self.queue.pop(0), run)
        self.step()
        return healthy

    def analyse(self, files=None):
        self.receive(files)
        while self.queue:
            self.work()

    def deliver(self, files=None):
        """The files that were owed."""
        self.analyse(files)
        with self.ledger.write() as session:
            owed = session.scalars(select(DeliveryRow).filter_by(state="pending")).all()
            for each in owed:
                each.state, each.delivered_at = "delivered", time.time()
        return [each.file for each in owed]

    def change(self, table, *conditions, **values):
        with self.ledger.write() as session:
            session.execute(update(table).where(*conditions).values(values))

    def age(self, days):
        self.change(SeriesRow, last_at=SeriesRow.last_at - days * DAY)
        self.change(DeliveryRow, delivered_at=DeliveryRow.delivered_at - days * DAY)

    def sweep(self, days=0, **settings):
        self.age(days)
        retention = Retention(self.ledger, self.spool, Settings(**settings))
        retention.step()
        retention.empty_bin()

    def retry(self, *series_ids):
        with self.ledger.write() as session:
            counts = overview.retry(session, series_ids)
        self.step()
        return counts

    def series(self, key):
        with self.ledger.read() as session:
            return [
                each[key] for each in sorted(overview.list_series(session, 99), key=lambda each: each["id"])
            ]

    def stored(self, pattern="*.dcm"):
        return len(list(self.spool.root.rglob(pattern)))
