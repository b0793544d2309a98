"""A node, Redis and two workers on four test hosts, whose network is cut in three ways.

    sudo python -m benchmarks.partition

The hosts are network namespaces on a bridge of their own. A worker sees the spool, and not the ledger.
Redis, Orthanc, DCMTK and iproute2 must be installed.
"""

import os
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.faults import verdict
from tests.support.faults.cases import make_case
from tests.support.faults.rig import Worker, query, segment_by_rule
from tests.support.faults.senders import store
from tests.support.programs import call, need, until
from tests.support.servers import Node, Orthanc, Redis

HOSTS = {name: f"192.0.2.{number}" for number, name in enumerate(("node", "redis", "one", "two"), 1)}
PASSWORD = secrets.token_hex()
PATIENCE_SECONDS = 300
ONLY_THE_SPOOL = 'mount --bind "$1/spool" "$2/spool" && mount -t tmpfs none "$1" && shift 2 && exec "$@"'
DELIVERED = "SELECT count(*) FROM delivery WHERE state = 'delivered'"


def space(host):
    return f"hilum-{os.getpid()}-{host}"


def ip(host, words):
    call("ip", "-n", space(host), *words.split())


def on(host, *command):
    return [need("ip"), "netns", "exec", space(host), *command]


@contextmanager
def network():
    """This process moves to the node's host, where the senders and the PACS are too."""
    with ExitStack() as stack:
        for host in ("switch", *HOSTS):
            call("ip", "netns", "add", space(host))
            stack.callback(call, "ip", "netns", "delete", space(host))
        ip("switch", "link add bridge0 up type bridge")
        for host, address in HOSTS.items():
            ip("switch", f"link add to-{host} up master bridge0 type veth peer eth0 netns {space(host)}")
            for words in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
                ip(host, words)
        with Path("/run/netns", space("node")).open() as file:
            os.setns(file, os.CLONE_NEWNET)
        yield


@contextmanager
def cut_off(*hosts):
    """At the switch, so that packets vanish and no host sees its link go down."""
    for host in hosts:
        ip("switch", f"link set to-{host} nomaster")
    yield
    for host in hosts:
        ip("switch", f"link set to-{host} master bridge0")


class FarRedis(Redis):
    def command(self):
        options = "--bind", HOSTS["redis"], "--port", str(self.port), "--save", "", "--requirepass", PASSWORD
        return on("redis", need("redis-server"), *options)

    @property
    def url(self):
        return f"redis://:{PASSWORD}@{HOSTS['redis']}:{self.port}/0"


class FarWorker(Worker):
    def __init__(self, folder, node, broker):
        super().__init__(folder, folder / "data", broker)
        (folder / "data/spool").mkdir(parents=True)
        self._folders = node.data, folder / "data"

    def command(self):
        return on(self.folder.name, "sh", "-c", ONLY_THE_SPOOL, "sh", *self._folders, *super().command())

    @property
    def done(self):
        return self.log.count("the worker took")


class Trial:
    def __init__(self, folder, node, workers):
        self.folder, self.node, self.workers, self.cases = folder, node, workers, []

    def wait(self, condition):
        until(condition, PATIENCE_SECONDS, lambda: "".join(each.log for each in self.workers))

    def send(self, count=4):
        for _ in range(count):
            self.cases.append(case := make_case(len(self.cases), "plain", self.folder / "sent"))
            assert set(store(case.series[0].files, self.node.port).values()) == {"Success"}

    def is_delivered(self):
        return query(self.node, DELIVERED, pause=0.2) == [(3 * len(self.cases),)]

    def report(self, event):
        self.wait(self.is_delivered)
        done = " and ".join(str(each.done) for each in self.workers)
        print(f"{event}: {len(self.cases)} studies are delivered; the workers made {done}", flush=True)

    def until_both_work(self, event):
        before = [each.done for each in self.workers]

        def both_have_worked():
            self.send()
            self.wait(self.is_delivered)
            return all(
                each.done > done for each, done in zip(self.workers, before, strict=True)
            ) or time.sleep(10)

        self.wait(both_have_worked)
        self.report(event)


def run(folder):
    with network(), ExitStack() as stack:
        redis = stack.enter_context(FarRedis(folder / "redis"))
        orthanc = stack.enter_context(Orthanc(folder / "orthanc"))
        settings = {"broker": redis.url, "send_to": [orthanc.address], "workers": 0, "web_port": 0}
        node = stack.enter_context(Node(folder / "node", **settings))
        workers = [stack.enter_context(FarWorker(folder / host, node, redis.url)) for host in ("one", "two")]
        trial = Trial(folder, node, workers)
        trial.wait(lambda: len(node.spool.warm_workers()) == 2)
        trial.until_both_work("At the start")

        trial.send()
        trial.wait(lambda: len(list(node.spool.claims.iterdir())) == 2 or trial.is_delivered())
        with cut_off("one"):
            trial.send()
            trial.report("With a busy worker cut off")
        trial.until_both_work("Joined again")

        with cut_off("one", "two"):
            time.sleep(3)
            redis.kill()  # the workers never hear that their connections have ended
            redis.start()
            trial.send()
            time.sleep(60)
            assert not trial.is_delivered()
        trial.report("After both were cut off while Redis restarted")
        trial.until_both_work("Joined again")

        with cut_off("node"):
            trial.send()
            trial.wait(lambda: "The broker cannot be reached" in node.log.rpartition("delivered to")[2])
        trial.report("After the node was cut off")

        found = verdict.faults_in(trial.cases, verdict.gather(node, orthanc, *workers))
        restarts = sum(each.log.count("A worker ended") for each in workers)
        print(*found or ["Every series came to its right end."], f"Workers restarted: {restarts}", sep="\n")
        return bool(found)


if __name__ == "__main__":
    segment_by_rule()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run(Path(temporary)))
