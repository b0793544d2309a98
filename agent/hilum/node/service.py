"""Putting the node together."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from hilum import about
from hilum.node import draining, durable, outbox, routing, tls, worklist
from hilum.node.broker import Broker, queue_kind
from hilum.node.coordinator import Coordinator
from hilum.node.dispatcher import Dispatcher
from hilum.node.door import Closed, Door, Stored
from hilum.node.importer import Importer
from hilum.node.ledger import Ledger
from hilum.node.loop import LOCAL_PATIENCE, Loop
from hilum.node.prior_fetcher import PriorFetcher
from hilum.node.privacy import make_private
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
    supervisors: Sequence[Supervisor] = ()


@contextmanager
def running_workers(settings: Settings) -> Iterator[list[Supervisor]]:
    with ExitStack() as stack:
        supervisors = [Supervisor(settings) for _ in range(settings.workers)]
        stack.callback(stop_together, supervisors)
        for supervisor in supervisors:
            _start(stack, Loop("supervisor", supervisor.step, LOCAL_PATIENCE))
        yield supervisors


@contextmanager
def running_node(settings: Settings) -> Iterator[Node]:
    try:
        routing.check_plugins(settings)
    except ValueError as error:
        raise StartError(str(error)) from None
    make_private(settings.data)
    tls.call_with(settings.credentials)
    with ExitStack() as stack:
        spool, ledger = Spool(settings.data, settings.min_free_gb), Ledger(settings.data)
        lock = durable.hold(ledger.node_lock)
        if lock is None:
            raise StartError(f"Another node is using the data folder {settings.data}.")
        stack.enter_context(lock)
        spool.create(queue_kind(settings.broker_url))
        make_private(settings.models_folder, settings.plugins_folder)
        durable.keep_current(spool.setup, json.dumps(shelve(settings.setup(), spool)))
        ledger.migrate()
        with ledger.write() as session:
            outbox.readdress(session, settings)

        broker = Broker(settings.data, settings.broker_url)
        followers = [Loop("dispatcher", Dispatcher(ledger, spool, broker, settings).step, LOCAL_PATIENCE)]
        transports = outbox.transports(settings)
        followers += [Loop("outbox", each.step) for each in outbox.carriers(settings, ledger, spool)]

        def announce() -> None:
            for follower in followers:
                follower.wake()

        coordinator = Coordinator(settings, ledger, spool, announce)
        coordinator.intake.recover()
        decisions = Loop("coordinator", coordinator.step, LOCAL_PATIENCE)

        def report(event: Stored | Closed) -> None:
            coordinator.intake.events.append(event)
            if isinstance(event, Closed):  # images alone wait for the next batch
                decisions.wake()

        def wake() -> None:
            coordinator.look_soon()
            decisions.wake()
            announce()

        door = Door(spool, report)
        receiver = Receiver(settings, door, outbox.Reports(ledger, spool))
        address = f"{settings.listen_host}:{settings.port}"
        try:
            receiver.start()
        except OSError as error:
            key = "--port" if error.filename == address else "tls_port"
            raise StartError(
                f"Cannot listen on {error.filename}: {error.strerror}. Choose another with {key}."
            ) from None
        followers.append(Loop("reader of corrections", Returns(ledger, spool, wake).step))
        for loop in (*followers, decisions, Loop("worklist", worklist.Backfill(ledger, spool).step)):
            _start(stack, loop)
        if settings.fhir_url:
            from hilum.node.fhir_poller import FhirPoller

            _start(stack, Loop("FHIR poller", FhirPoller(ledger, settings).step))
        _start(stack, Loop("cleaner", coordinator.retention.empty_bin))
        stack.callback(draining.wait_until, lambda: draining.is_drained(ledger, spool, coordinator.intake))
        supervisors = stack.enter_context(running_workers(settings))
        stack.callback(receiver.stop, draining.SECONDS)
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
        if settings.tls_port:
            log.info("Port %d speaks TLS, and demands a certificate", settings.tls_port)
        log.info("Data is in %s, and the queue is %s", settings.data, queue_kind(settings.broker_url))
        log.info(
            "Results go to %s", ", ".join(map(str, settings.send_to)) or "the data folder only: see --send-to"
        )
        if flagged := [each.name for each in transports if each.kind != "DICOM"]:
            log.info("Flags go to %s", ", ".join(flagged))
        log.info("Trained models go into its folder models, and single-file plugins into plugins")
        log.info(about.WEIGHTS_LICENCE)
        yield Node(settings, ledger, spool, door, wake, supervisors)


def _start(stack: ExitStack, loop: Loop) -> None:
    loop.start()
    stack.callback(loop.stop)
