"""Cases through Celery workers: a node's own, or some that are started for the purpose."""

import json
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kombu.exceptions import OperationalError
from redis import RedisError

from hilum.analysis.result import Status
from hilum.node import durable
from hilum.node.broker import EXTRACT_TASK, Broker, queue_kind
from hilum.node.cohort_jobs import Extracted, Order, Papers
from hilum.node.service import running_workers
from hilum.node.settings import Settings
from hilum.node.spool import Spool

MAX_ATTEMPTS = 2
POLL_SECONDS, RESEND_SECONDS, PATIENCE_SECONDS = 0.02, 3, 180


@dataclass
class _Job[Key]:
    key: Key
    name: str
    papers: Papers
    attempts: int = 1
    sent_at: float = -RESEND_SECONDS


def run_cases[Key](
    orders: Iterable[tuple[Key, Order]], settings: Settings
) -> Iterator[tuple[Key, Extracted]]:
    """In the order in which they end.

    No more are queued than there are workers, so a patient's study waits for one case at most.
    """
    waiting, jobs = iter(orders), list[_Job[Key]]()
    with _queue(settings) as (spool, broker), ExitStack() as cleanup:
        cleanup.callback(_discard, jobs)
        more, alive_at = True, time.monotonic()
        while more or jobs:
            workers = len(spool.warm_workers())
            while more and len(jobs) < workers:
                more = (each := next(waiting, None)) is not None
                if each:
                    name = uuid.uuid4().hex
                    jobs.append(_Job(each[0], name, Papers.of(spool, name)))
                    durable.write_whole(jobs[-1].papers.order, json.dumps(each[1].model_dump(), default=str))
            for job in list(jobs):
                if outcome := _outcome(job):
                    jobs.remove(job)
                    _discard([job])
                    yield job.key, outcome
            if _send(broker, jobs) and workers:
                alive_at = time.monotonic()
            elif time.monotonic() > alive_at + PATIENCE_SECONDS:
                raise ValueError(
                    f"No worker could be reached for {PATIENCE_SECONDS} s. Start hilum worker with the same "
                    "--broker and --data, and run this again: finished cases are kept."
                )
            time.sleep(POLL_SECONDS)


@contextmanager
def _queue(settings: Settings) -> Iterator[tuple[Spool, Broker]]:
    with ExitStack() as stack:
        if not settings.broker:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hilum-"))
            settings = settings.model_copy(update={"data": Path(folder)})
        spool, broker = Spool(settings.data), Broker(settings.data, settings.broker_url)
        try:
            broker.connect().release()
        except (OperationalError, RedisError) as error:
            raise ValueError(f"The broker cannot be reached: {error}") from None
        if not spool.exists():
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            spool.create(queue_kind(settings.broker_url))
        if spool.queue_kind.read_text() != queue_kind(settings.broker_url):
            raise ValueError(f"The node of {settings.data} does not use a broker. Leave --broker out.")
        spool.cohorts.mkdir(exist_ok=True)
        if not settings.broker:
            stack.enter_context(running_workers(settings))
        yield spool, broker


def _outcome[Key](job: _Job[Key]) -> Extracted | None:
    papers = job.papers
    if not papers.claim.exists() or durable.is_held(papers.claim):
        return None
    if papers.result.exists():
        return Extracted.model_validate_json(papers.result.read_bytes())
    if job.attempts == MAX_ATTEMPTS:
        return Extracted(status=Status.FAILED, reason="Its worker died or ran out of time, twice.")
    job.attempts += 1
    papers.claim.unlink()
    return None


def _send[Key](broker: Broker, jobs: list[_Job[Key]]) -> bool:
    """Whether the broker answers. A message that it lost is sent again."""
    now = time.monotonic()
    due = [job for job in jobs if now > job.sent_at + RESEND_SECONDS and not job.papers.claim.exists()]
    with suppress(OperationalError, RedisError):
        if due:
            lost = broker.depth() < len(due)
            broker.send([job.name for job in due if lost or job.sent_at < 0], EXTRACT_TASK)
        for job in due:
            job.sent_at = now
        return True
    return False


def _discard[Key](jobs: list[_Job[Key]]) -> None:
    for path in (path for job in jobs for path in job.papers):
        path.unlink(missing_ok=True)
