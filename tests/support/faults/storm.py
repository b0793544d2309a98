"""Senders at work while faults strike. The seed fixes which faults come, and after which study."""

import random
import re
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import psutil

from hilum.node import durable
from tests.support.faults import verdict
from tests.support.faults.rig import Storescp, Worker, query, small_disk
from tests.support.faults.senders import OUT_OF_RESOURCES, breaking_line, store
from tests.support.programs import until
from tests.support.servers import Node, Orthanc, Pacs, Redis

SENDERS = 8
MIN_FREE_GB = 0.3
STUCK_SECONDS = 600  # it only stops a hung run
# The faults of one lane take turns, and those of different lanes overlap.
LANES = {
    "node": ("kill_node", "stop_node"),
    "worker": ("kill_worker", "kill_worker_host"),
    "redis": ("restart_redis", "flush_redis"),
    "pacs": ("kill_pacs", "refuse_objects", "refuse_associations"),
    "disk": ("lower_disk", "fill_disk"),
}
FAULTS = tuple(name for names in LANES.values() for name in names)
DECIDED = """
    SELECT (SELECT count(*) FROM instance WHERE series_id = series.id) FROM series
    WHERE series_instance_uid = ? AND state NOT IN ('receiving', 'waiting', 'queued')"""


class Storm:
    def __init__(self, node, worker, redis, orthanc, disk, seconds):
        self.node, self.worker, self.redis, self.orthanc, self.disk = node, worker, redis, orthanc, disk
        self.tally = Counter()
        self._seconds = seconds
        self._numbers, self._started, self._pending = count(), -1, []
        self._failed = threading.Event()

    def run(self, cases, faults, seed):
        """Studies wait for the faults that are planned before them, so every fault meets work under way."""
        dice = random.Random(seed)
        possible = [name for name in faults if self.disk or name not in LANES["disk"]]
        self._pending = sorted((dice.randrange(SENDERS - 1, len(cases) - 1), name) for name in possible)
        lanes = [[each for each in self._pending if each[1] in names] for names in LANES.values()]
        with ThreadPoolExecutor(len(lanes) + SENDERS) as pool:
            tasks = [pool.submit(self._strike, lane, random.Random(dice.random())) for lane in lanes]
            tasks += [pool.submit(self._send_cases, cases, f"CT{each}", seed) for each in range(SENDERS)]
            for task in tasks:
                task.add_done_callback(lambda done: done.exception() and self._failed.set())
        for task in tasks:
            task.result()
        self._until(lambda: not self._ask("SELECT 1 FROM delivery WHERE state = 'pending'", otherwise=True))
        return verdict.gather(self.node, self.orthanc, self.worker)

    def _until(self, condition):
        def check():
            time.sleep(0.1)
            return self._failed.is_set() or condition()

        until(check, STUCK_SECONDS, lambda: self.node.log[-4000:] + self.worker.log[-2000:])
        return not self._failed.is_set()

    def _ask(self, sql, *values, otherwise=None):
        with suppress(sqlite3.OperationalError):  # on a full disk
            return query(self.node, sql, *values, pause=0.1)
        return otherwise

    def _send_cases(self, cases, title, seed):
        while (number := next(self._numbers)) < len(cases) and self._until(
            lambda: all(place >= number for place, _ in self._pending.copy())
        ):
            self._started = max(self._started, number)
            self._send_case(cases[number], title, random.Random(f"{seed} {number}"), aborts=number % 7 == 3)

    def _send_case(self, case, title, dice, aborts):
        in_turn = case.series[0].end == "superseded"
        for batch in [[each] for each in case.series] if in_turn else [case.series]:
            left = [file for series in batch for file in series.files]
            if aborts:
                whole = sum(file.stat().st_size for file in left)
                with breaking_line(self.node.port, int(dice.uniform(0.3, 0.9) * whole)) as port:
                    self._offer(left, port, title)
                self.tally["abort_in_mid_image"] += 1
            self._until(lambda left=left: self._offer(left, self.node.port, title) or time.sleep(0.5))
            for series in batch:
                self._until(lambda each=series: self._ask(DECIDED, each.uid) == [(len(each.files),)])

    def _offer(self, left, port, title):
        for file, answer in store(left, port, title).items():
            assert answer in ("Success", OUT_OF_RESOURCES), answer
            self.tally[answer] += 1
            if answer == "Success":
                left.remove(file)
        return not left

    def _strike(self, lane, dice):
        for place, name in lane:
            if not self._until(lambda place=place: self._started >= place):
                return
            self._pending.remove((place, name))
            time.sleep(dice.uniform(0, 0.5))
            with getattr(self, name)(dice):
                time.sleep(dice.uniform(0.3, 1) * self._seconds)
            self.tally[name] += 1

    def _await_a_moment(self, folder):
        """The one at which a kill does most harm, if it comes soon."""
        with suppress(AssertionError):
            until(lambda: durable.visible(folder), 2 * self._seconds)

    def _restart_node(self):
        def has_started():
            with suppress(AssertionError):
                self.node.start()
                return True
            assert re.search("No space left|disk is full|disk I/O", self.node.log[-400:]), self.node.log[
                -4000:
            ]
            self.tally["no_start_on_a_full_disk"] += 1
            return False

        self._until(has_started)

    @contextmanager
    def kill_node(self, dice):
        self._await_a_moment(dice.choice([self.node.spool.incoming, self.node.spool.claims]))
        self.node.kill()
        yield
        self._restart_node()

    @contextmanager
    def stop_node(self, dice):
        self.node.process.terminate()
        assert self.node.process.wait(STUCK_SECONDS) == 0, self.node.log[-4000:]
        yield
        self._restart_node()

    @contextmanager
    def kill_worker(self, dice):
        self._await_a_moment(self.node.spool.claims)

        def has_killed():
            with suppress(psutil.NoSuchProcess, IndexError):
                hosts = [each for each in (self.node, self.worker) if each.process.poll() is None]
                dice.choice(hosts).workers[0].kill()
                return True

        self._until(has_killed)
        yield

    @contextmanager
    def kill_worker_host(self, dice):
        self._await_a_moment(self.node.spool.claims)
        with _away(self.worker):
            yield

    def restart_redis(self, dice):
        return _away(self.redis)

    @contextmanager
    def flush_redis(self, dice):
        with suppress(AssertionError):
            until(lambda: self.redis.client.llen(self.node.spool.queue_name), self._seconds)
        self.redis.client.flushall()
        yield

    def kill_pacs(self, dice):
        return _away(self.orthanc)

    @contextmanager
    def refuse_objects(self, dice):
        """Orthanc cannot be told which status to give, so another server takes its port."""
        refuser = Pacs()
        refuser.port, refuser.answer = self.orthanc.port, lambda _: dice.choice([0xA700, 0xC000, 0x0110])
        with _away(self.orthanc), refuser:
            yield

    @contextmanager
    def refuse_associations(self, dice):
        refuser = Storescp(self.orthanc.folder / "stand-in", dice.choice(["--refuse", "--abort-during"]))
        refuser.port = self.orthanc.port
        with _away(self.orthanc), refuser:
            yield

    def lower_disk(self, dice):
        return self._filled(leave=int(MIN_FREE_GB * 1e9 * 0.9))

    def fill_disk(self, dice):
        return self._filled(leave=0)

    @contextmanager
    def _filled(self, leave):
        """Until a sender has been refused, or none seems to be at work."""
        refusals = self.tally[OUT_OF_RESOURCES]
        self.disk.fill(leave)
        try:
            with suppress(AssertionError):
                until(lambda: self.tally[OUT_OF_RESOURCES] > refusals, 2 * self._seconds)
            yield
        finally:
            self.disk.clear()


@contextmanager
def _away(server):
    server.kill()
    yield
    server.start()


@contextmanager
def storm_in(folder, studies, *, seconds, own_workers):
    """A fault lasts up to `seconds`. One worker runs beside the node's `own_workers`."""
    with ExitStack() as stack:
        disk = stack.enter_context(small_disk(folder / "node/hilum-data", 600 + 12 * studies))
        redis = stack.enter_context(Redis(folder / "redis"))
        orthanc = stack.enter_context(Orthanc(folder / "orthanc"))
        settings = {"quiet_seconds": 2, "min_free_gb": MIN_FREE_GB, "workers": own_workers, "web_port": 0}
        node = Node(folder / "node", broker=redis.url, send_to=[orthanc.address], **settings)
        worker = stack.enter_context(Worker(folder / "worker", node.data, redis.url))
        yield Storm(stack.enter_context(node).warm(), worker, redis, orthanc, disk, seconds)
