"""Putting the node together."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from hilum import about
from hilum.node import draining, durable, outbox, worklist
from hilum.node.broker import Broker, queue_kind
from hilum.node.coordinator import Coordinator
from hilum.node.dispatcher import Dispatcher
from hilum.node.door import Closed, Door, Stored
from hilum.node.importer import Importer
from hilum.node.ledger import Ledger
from hilum.node.loop import Loop
from hilum.node.prior_fetcher import PriorFetcher
from hilum.node.pulls import Puller
from hilum.node.receiver import Receiver
from hilum.node.returns import Returns
from hilum.node.settings import Settings
from hilum.node.shelf import shelve
from hilum.node.spool import Spool
from hilum.node.supervisor import Supervisor, stop_together

log = logging.getLogger(__name__)


class StartError(Exception):
    pass


@dataclass(frozen=True)
class Node:
    """A running node, for what serves beside it. `wake` says that a study or a delivery is due."""

    settings: Settings
    ledger: Ledger
    spool: Spool
    door: Door
    wake: Callable[[], None]


@contextmanager
def running_workers(settings: Settings) -> Iterator[None]:
    with ExitStack() as stack:
        supervisors = [Supervisor(settings) for _ in range(settings.workers)]
        stack.callback(stop_together, supervisors)
        for supervisor in supervisors:
            _start(stack, Loop("supervisor", supervisor.step))
        yield


@contextmanager
def running_node(settings: Settings) -> Iterator[Node]:
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        spool, ledger = Spool(settings.data, settings.min_free_gb), Ledger(settings.data)
        lock = durable.hold(ledger.node_lock)
        if lock is None:
            raise StartError(f"Another node is using the data folder {settings.data}.")
        stack.enter_context(lock)
        spool.create(queue_kind(settings.broker_url))
        for folder in (settings.models_folder, settings.plugins_folder):
            folder.mkdir(exist_ok=True)
        durable.write_whole(spool.setup, json.dumps(shelve(settings.setup(), spool)))
        ledger.migrate()
        with ledger.write() as session:
            outbox.readdress(session, settings)

        broker = Broker(settings.data, settings.broker_url)
        followers = [Loop("dispatcher", Dispatcher(ledger, spool, broker, settings).step)]
        transports = outbox.transports(settings)
        followers += [Loop("outbox", outbox.Courier(ledger, spool, each).step) for each in transports]

        def announce() -> None:
            for follower in followers:
                follower.wake()

        coordinator = Coordinator(settings, ledger, spool, announce)
        coordinator.intake.recover()
        decisions = Loop("coordinator", coordinator.step)

        def report(event: Stored | Closed) -> None:
            coordinator.intake.events.append(event)
            if isinstance(event, Closed):  # images alone wait for the next batch
                decisions.wake()

        def wake() -> None:
            coordinator.look_soon()
            decisions.wake()
            announce()

        door = Door(spool, report)
        receiver = Receiver(settings, door)
        address = f"{settings.listen_host}:{settings.port}"
        try:
            receiver.start()
        except OSError as error:
            raise StartError(
                f"Cannot listen on {address}: {error.strerror}. Choose another with --port."
            ) from None
        followers.append(Loop("reader of corrections", Returns(ledger, spool, wake).step))
        for loop in (*followers, decisions, Loop("worklist", worklist.Backfill(ledger, spool).step)):
            _start(stack, loop)
        if settings.fhir_url:
            from hilum.node.fhir_poller import FhirPoller

            _start(stack, Loop("FHIR poller", FhirPoller(ledger, settings).step))
        _start(stack, Loop("cleaner", coordinator.retention.empty_bin))
        stack.callback(draining.wait_until, lambda: draining.is_drained(ledger, spool))
        stack.enter_context(running_workers(settings))
        stack.callback(receiver.stop)
        importer = Importer(settings, ledger, spool, door)
        _start(stack, Loop("puller", Puller(ledger, importer).step))
        stack.callback(importer.stop)
        if settings.priors_from:
            importer = Importer(settings, ledger, spool, door)
            _start(stack, Loop("prior fetcher", PriorFetcher(settings, ledger, importer).step))
            stack.callback(importer.stop)

        log.info(
            "%s %s listens on %s as %s. %s",
            about.NAME,
            about.VERSION,
            address,
            settings.ae_title,
            about.NOTICE,
        )
        log.info("Data is in %s, and the queue is %s", settings.data, queue_kind(settings.broker_url))
        log.info(
            "Results go to %s", ", ".join(map(str, settings.send_to)) or "the data folder only: see --send-to"
        )
        if flagged := [each.name for each in transports if each.kind != "DICOM"]:
            log.info("Flags go to %s", ", ".join(flagged))
        log.info("Trained models go into its folder models, and single-file plugins into plugins")
        log.info(about.WEIGHTS_LICENCE)
        yield Node(settings, ledger, spool, door, wake)


def _start(stack: ExitStack, loop: Loop) -> None:
    loop.start()
    stack.callback(loop.stop)
