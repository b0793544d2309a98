"""Memory, file handles and threads of one node and its worker over many studies.

    python -m benchmarks.endurance [--studies 1000]

Redis and DCMTK must be installed. Retention runs too, so the run needs little disk.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import psutil

from tests.support.faults.cases import kinds_for, make_case
from tests.support.faults.rig import Storescp, query, segment_by_rule
from tests.support.faults.senders import store
from tests.support.servers import Node, Redis

AHEAD = 6
UNDER_WAY = """
    SELECT (SELECT count(*) FROM series WHERE state IN ('receiving', 'waiting', 'queued'))
         + (SELECT count(DISTINCT job_id) FROM delivery WHERE state = 'pending')"""


def usage(process):
    return f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_fds()}, {process.num_threads()}"


def run(folder, studies):
    with Redis(folder / "redis") as redis, Storescp(folder / "pacs", "--ignore") as pacs:
        settings = {"broker": redis.url, "send_to": [pacs.address], "keep_days": 0.001, "web_port": 0}
        with Node(folder / "node", **settings) as node:
            processes = psutil.Process(node.process.pid), *node.warm().workers

            def catch_up(ahead):
                node.until(lambda: query(node, UNDER_WAY, pause=0.3)[0][0] <= ahead)

            print("| Studies | Node: memory, handles, threads | Worker |\n|---|---|---|")
            for number, kind in enumerate(kinds_for(studies), 1):
                for series in make_case(number, kind, folder / "sent").series:
                    assert set(store(series.files, node.port).values()) == {"Success"}
                shutil.rmtree(folder / "sent")
                if number % 50 == 0 or number == studies:
                    catch_up(0)
                    assert all(each.is_running() for each in processes), "A restart would hide a leak."
                    print(f"| {number} | {' | '.join(map(usage, processes))} |", flush=True)
                elif number % AHEAD == 0:
                    catch_up(AHEAD)
            print(dict(query(node, "SELECT state, count(*) FROM series GROUP BY state")))
            print(f"{query(node, 'SELECT count(*) FROM series WHERE removed')[0][0]} series were removed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    segment_by_rule()
    with tempfile.TemporaryDirectory() as temporary:
        run(Path(temporary), parser.parse_args().studies)
