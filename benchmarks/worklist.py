"""The worklist's answer time over HTTP, with many studies in the ledger.

One synthetic study goes down the whole road, and its rows are then copied with other patients and times.
"""

import argparse
import random
import sqlite3
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from hilum.node.worklist import searchable
from tests.support.scans import chest_images
from tests.support.servers import Node, Pacs

QUERIES = (
    "",
    "days=7",
    "q=p73210",
    "q=phantom",
    "q=nobody",
    "priority=routine&state=analysed",
    "trouble=true",
    "view=all",
    "offset=50000",
)
SERIES_PER_STUDY = 3


def multiply(path, studies):
    random.seed(0)
    with sqlite3.connect(path) as ledger:
        ledger.row_factory = sqlite3.Row

        def copy(table, changes):
            originals = [dict(row) for row in ledger.execute(f"SELECT * FROM {table}")]
            rows = (
                row | {"id": None} | each
                for n in range(2, studies + 1)
                for row in originals
                for each in changes(n)
            )
            ledger.executemany(
                f"INSERT INTO {table} VALUES ({', '.join(f':{key}' for key in originals[0])})", rows
            )

        def series(n):
            for place in range(SERIES_PER_STUDY):
                own = {"id": n + place * studies, "study_id": n, "series_instance_uid": f"1.{n}.{place}"}
                yield own | {"patient_id": f"P{n}"} | ({"state": "passed over"} if place else {})

        def entry(n):
            text = searchable(f"P{n} Phantom^{n} A{n:08} Chest 1.25 mm soft 2.25.{random.getrandbits(128)}")
            received_at = time.time() - random.uniform(0, 365 * 86400)
            rank = random.choices(range(4), (1, 10, 10, 79))[0]
            yield {"study_id": n, "series_id": n, "rank": rank, "received_at": received_at, "text": text}

        copy("study", lambda n: [{"id": n, "study_instance_uid": f"1.{n}", "due_at": None}])
        copy("series", series)
        copy("job", lambda n: [{"id": n, "series_id": n, "name": f"{n:032}", "patient_id": f"P{n}"}])
        copy("delivery", lambda n: [{"job_id": n}])
        copy("entry", entry)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100_000)
    studies = parser.parse_args().studies
    with (
        tempfile.TemporaryDirectory() as folder,
        Pacs() as pacs,
        Node(Path(folder), web=True, send_to=[pacs.address]) as node,
    ):
        node.send(chest_images(StudyDate=f"{datetime.now():%Y%m%d}"))
        node.settled()
        multiply(node.data / "ledger.sqlite", studies)
        api = node.api()
        print(f"{studies} studies, all open. Milliseconds: median and worst of 20")
        for path in (*(f"studies?{query}" for query in QUERIES), f"studies/{studies // 2}", "status"):
            times = []
            for _ in range(20):
                start = time.perf_counter()
                api.get(path).raise_for_status()
                times.append(1000 * (time.perf_counter() - start))
            print(f"{path:<42}{statistics.median(times):6.0f}{max(times):6.0f}")


if __name__ == "__main__":
    main()
