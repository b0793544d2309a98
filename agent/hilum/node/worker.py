"""A worker process: warm up, then take jobs. It touches the broker and the spool, and nothing else."""

import errno
import faulthandler
import json
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from celery import signals

from hilum.analysis.change import Prior
from hilum.analysis.pipeline import analyse, examine
from hilum.analysis.priority import Priority
from hilum.analysis.result import Result
from hilum.analysis.review import Review, Verdict
from hilum.bundles.roster import narrowed, roster
from hilum.imaging.header import read_header
from hilum.imaging.series import DicomSeries
from hilum.lifeline import end_with_parent
from hilum.node import cohort_jobs, durable
from hilum.node.broker import EXTRACT_TASK, TASK, TIME_LIMIT_SECONDS, Broker, queue_kind
from hilum.node.logs import configure_logging
from hilum.node.shelf import unshelve
from hilum.node.spool import Spool, give_back, worker_name
from hilum.node.warm_up import warm_up
from hilum.reporting.edition import Predecessor
from hilum.reporting.outputs import write_outputs

log = logging.getLogger("hilum.worker")

JOB_NAME = re.compile(r"[0-9a-f]{32}")

Analyser = Callable[..., Result]

_in_hand: list[BinaryIO] = []  # the claim, for the handler of a stop


class WithdrawnError(Exception):
    """The node no longer wants the job, since more images came."""


def perform(spool: Spool, job: str, run: Analyser) -> bool:
    """Whether all went well, as far as the worker's own health goes.

    Messages may repeat: the claim lets one worker through, and a result is made only once.
    """
    if not JOB_NAME.fullmatch(job) or not spool.order(job).exists():
        return True
    if (claim := durable.create_held(spool.claims / job)) is None:
        return True
    _in_hand[:] = [claim]
    with claim, _time_limit():
        order: dict[str, Any] = {}
        try:
            if not (spool.results / job).exists():
                order = json.loads(spool.order(job).read_text("utf-8"))
                _produce(spool, job, order, run)
        except Exception as error:
            blameless = isinstance(error, WithdrawnError) or _is_for_want_of_room(error)
            shutil.rmtree(spool.results / f".{job}", ignore_errors=True)
            if blameless or not spool.order(job).exists():
                give_back(claim)
                return True
            if "series" in order:
                log.exception("Series %d: the analysis broke off", order["series"])
            else:
                log.exception("A job's order cannot be read")
            with suppress(OSError):
                durable.write_whole(spool.error(job), f"of {type(error).__name__}: {error}"[:500])
            return False
        finally:
            _in_hand.clear()
    return True


def _is_for_want_of_room(error: BaseException | None) -> bool:
    """pydicom raises a new error, without the number, from the system's."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return error is not None and _is_for_want_of_room(error.__cause__ or error.__context__)


@signals.worker_shutting_down.connect  # type: ignore[untyped-decorator]
def _excuse_the_series(**_: object) -> None:
    """A worker that is asked to stop is killed if its study takes too long."""
    for claim in _in_hand:
        give_back(claim)


def _end_if_unfit(segmenter: str, device: str) -> None:
    """After some faults, as of a GPU, a process fails at everything, and would use up every job's tries."""
    try:
        with _time_limit():
            warm_up(segmenter, device, ())
    except Exception:
        log.exception("The worker can no longer analyse the synthetic chest, and ends")
        os._exit(1)  # Celery would catch anything gentler


@contextmanager
def _time_limit() -> Iterator[None]:
    """Celery's solo pool has none. This ends the process, and the supervisor starts a new one."""
    faulthandler.dump_traceback_later(TIME_LIMIT_SECONDS, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _produce(spool: Spool, job: str, order: dict[str, Any], run: Analyser) -> None:
    def check_wanted(_stage: str) -> None:
        if not spool.order(job).exists():
            raise WithdrawnError

    series = DicomSeries(read_header(spool.image(order["series"], digest)) for digest in order["images"])
    setup = unshelve(order.get("setup", {}), spool)
    plugins, left_out = narrowed(setup, order.get("plugins"))
    result = run(
        series,
        plugins=plugins,
        rule=setup.priority,
        clinical=order.get("clinical"),
        prior=Prior(**order["prior"]) if order.get("prior") else None,
        review=_review(spool, **order["review"]) if "review" in order else None,
        progress=check_wanted,
    )
    if result.analysis and left_out:
        result = replace(result, analysis=replace(result.analysis, left_out=left_out))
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
    configure_logging(settings.get("log_format", "text"))
    data, segmenter, device = Path(settings["data"]), settings["segmenter"], settings["device"]
    spool = Spool(data)
    try:
        with _time_limit():
            known = spool.setup.exists() and unshelve(json.loads(spool.setup.read_text("utf-8")), spool)
            description = warm_up(segmenter, device, roster(known) if known else ())[1]
    except ValueError as error:
        _give_up(str(error))
    if not spool.exists():
        log.warning("No node has made a spool in %s yet. Is --data right? The worker waits", data)
    while not spool.exists():
        time.sleep(0.5)

    if (kind := spool.queue_kind.read_text()) != queue_kind(settings["broker"]):
        _give_up(f"The node's queue is {kind}: give the worker the same --broker.")
    _take_jobs(Broker(data, settings["broker"]), spool, description, segmenter=segmenter, device=device)


def _give_up(cause: str) -> NoReturn:
    log.error("The worker cannot start. %s", cause)
    sys.exit(1)


def _take_jobs(broker: Broker, spool: Spool, description: str, **choices: Any) -> None:
    name = worker_name(os.getpid())
    presence: list[BinaryIO | None] = []

    def task(job: str) -> None:
        enrol()
        if not perform(spool, str(job), partial(analyse, **choices)):
            _end_if_unfit(**choices)

    def extract(job: str) -> None:
        if JOB_NAME.fullmatch(str(job)):
            with _time_limit():
                cohort_jobs.perform(spool, job, partial(examine, **choices))

    def enrol() -> None:
        if not presence:
            with suppress(OSError):  # on a full disk, it tries again with each job
                presence.append(spool.enrol_worker(f"{name} on {description}"))

    def announce(**_: object) -> None:
        enrol()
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
