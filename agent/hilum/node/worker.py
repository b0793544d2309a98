"""A worker process: warm up, then take jobs. It touches the broker and the spool, and nothing else."""

import faulthandler
import json
import logging
import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from celery import signals

from hilum.analysis.change import Prior
from hilum.analysis.pipeline import analyse, examine
from hilum.analysis.priority import Priority
from hilum.analysis.result import Result
from hilum.analysis.review import Review, Verdict
from hilum.bundles.roster import roster
from hilum.imaging.header import read_header
from hilum.imaging.series import DicomSeries
from hilum.lifeline import end_with_parent
from hilum.node import cohort_jobs, durable
from hilum.node.broker import EXTRACT_TASK, TASK, TIME_LIMIT_SECONDS, Broker, queue_kind
from hilum.node.logs import configure_logging
from hilum.node.shelf import unshelve
from hilum.node.spool import Spool
from hilum.node.warm_up import warm_up
from hilum.reporting.edition import Predecessor
from hilum.reporting.outputs import write_outputs

log = logging.getLogger("hilum.worker")

JOB_NAME = re.compile(r"[0-9a-f]{32}")

Analyser = Callable[..., Result]


class WithdrawnError(Exception):
    """The node no longer wants the job, since more images came."""


def perform(spool: Spool, job: str, run: Analyser) -> None:
    """Messages may repeat: the claim lets one worker through, and a result is made only once."""
    if not JOB_NAME.fullmatch(job) or not spool.order(job).exists():
        return
    if (claim := durable.create_held(spool.claims / job)) is None:
        return
    with claim, _time_limit():
        try:
            if not (spool.results / job).exists():
                _produce(spool, job, run)
        except WithdrawnError:
            pass
        except Exception as error:
            log.exception("The analysis broke off")
            durable.write_whole(spool.error(job), f"of {type(error).__name__}: {error}"[:500])


@contextmanager
def _time_limit() -> Iterator[None]:
    """Celery's solo pool has none. This ends the process, and the supervisor starts a new one."""
    faulthandler.dump_traceback_later(TIME_LIMIT_SECONDS, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _produce(spool: Spool, job: str, run: Analyser) -> None:
    def check_wanted(_stage: str) -> None:
        if not spool.order(job).exists():
            raise WithdrawnError

    order = json.loads(spool.order(job).read_text("utf-8"))
    series = DicomSeries(read_header(spool.image(order["series"], digest)) for digest in order["images"])
    setup = unshelve(order.get("setup", {}), spool)
    result = run(
        series,
        plugins=roster(setup),
        rule=setup.priority,
        clinical=order.get("clinical"),
        prior=Prior(**order["prior"]) if order.get("prior") else None,
        review=_review(spool, **order["review"]) if "review" in order else None,
        progress=check_wanted,
    )
    if result.analysis and "floor" in order:
        result = replace(result, analysis=replace(result.analysis, floor=Priority(order["floor"])))
    check_wanted("encode")
    scratch = spool.results / f".{job}"
    shutil.rmtree(scratch, ignore_errors=True)
    predecessor = order["predecessor"] and Predecessor(**order["predecessor"])
    write_outputs(result, scratch, predecessor=predecessor, nifti=False, pdf=order.get("pdf", False))
    durable.sync(*scratch.iterdir(), scratch)
    scratch.replace(spool.results / job)
    durable.sync(spool.results)
    log.info("Series %d: the worker took %.1f s", order["series"], sum(result.seconds.values()))


def _review(spool: Spool, verdict: str, reader: str, at: float, masks: str | None) -> Review:
    return Review(Verdict(verdict), reader, at, spool.drawn(masks) if masks else None)


def main() -> None:
    """The supervisor writes the settings to standard input, which keeps a password off the command line."""
    settings = json.loads(sys.stdin.readline())
    end_with_parent()
    configure_logging()
    data, segmenter, device = Path(settings["data"]), settings["segmenter"], settings["device"]
    spool = Spool(data)
    try:
        with _time_limit():
            known = spool.setup.exists() and unshelve(json.loads(spool.setup.read_text("utf-8")), spool)
            description = warm_up(segmenter, device, roster(known) if known else ())[1]
    except ValueError as error:
        sys.exit(f"The worker cannot start. {error}")
    if not spool.exists():
        log.warning("No node has made a spool in %s yet. Is --data right? The worker waits", data)
    while not spool.exists():
        time.sleep(0.5)

    if (kind := spool.queue_kind.read_text()) != queue_kind(settings["broker"]):
        sys.exit(f"The worker cannot start. The node's queue is {kind}: give the worker the same --broker.")
    _take_jobs(Broker(data, settings["broker"]), spool, description, segmenter=segmenter, device=device)


def _take_jobs(broker: Broker, spool: Spool, description: str, **choices: Any) -> None:
    name = f"{socket.gethostname()}:{os.getpid()}"
    presence = []

    def task(job: str) -> None:
        perform(spool, str(job), partial(analyse, **choices))

    def extract(job: str) -> None:
        if JOB_NAME.fullmatch(str(job)):
            with _time_limit():
                cohort_jobs.perform(spool, job, partial(examine, **choices))

    def announce(**_: object) -> None:
        presence.append(spool.enrol_worker(f"{name} on {description}"))
        log.info("Worker %s is ready on %s", name, description)

    broker.app.task(task, name=TASK)
    broker.app.task(extract, name=EXTRACT_TASK)
    signals.worker_ready.connect(announce, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # or Celery replaces Hilum's logging
    # One study at a time, in this process: the networks stay loaded, and CUDA never meets a fork.
    quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
    broker.app.Worker(
        hostname=name, queues=[spool.queue_name], pool_cls="solo", concurrency=1, **quiet
    ).start()


if __name__ == "__main__":
    main()
