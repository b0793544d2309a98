"""What one study costs the node, its worker, the disk and the ledger, and how many pass in an hour.

python -m benchmarks.sizing FOLDER [--studies 6]
"""

import argparse
import sqlite3
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.node import new_study, peak_gb, send, variants
from tests.support.servers import Node, Orthanc, Redis


def cpu_seconds(*processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def ledger_bytes(node):
    with sqlite3.connect(node.data / "ledger.sqlite") as ledger:
        return ledger.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--studies", type=int, default=6)
    arguments = parser.parse_args()
    count, images = arguments.studies, variants(arguments.folder)["as it is"]
    with (
        tempfile.TemporaryDirectory() as name,
        Orthanc(Path(name, "pacs")) as pacs,
        Redis(Path(name, "redis")) as redis,
        Node(Path(name, "node"), web=True, send_to=[pacs.address], broker=redis.url) as node,
    ):
        folders = [new_study(images, Path(name, str(number))) for number in range(count)]
        (worker,) = node.warm().workers
        parts = {
            "node": psutil.Process(node.process.pid),
            "worker": worker,
            "Redis": psutil.Process(redis.process.pid),
        }
        before, ledger, start = (
            {key: cpu_seconds(each) for key, each in parts.items()},
            ledger_bytes(node),
            time.time(),
        )
        for folder in folders:
            send(node.port, folder)
        while [each["state"] for each in node.series()] != ["delivered"] * count:
            time.sleep(0.5)
        end = max(each["delivered_at"] for series in node.series() for each in series["deliveries"])
        print(f"{count} studies in a row: {3600 * count / (end - start):.0f} an hour. Each took:")
        for key, each in parts.items():
            print(
                f"  {key}: {(cpu_seconds(each) - before[key]) / count:.2f} CPU s; peak {peak_gb(each):.2f} GB"
            )
        results = size_of(node.spool.results)
        objects = sum(path.stat().st_size for path in node.spool.results.rglob("*.dcm"))
        print(
            f"  images {size_of(node.spool.images) / count / 1e6:.0f} MB"
            f"; results {results / count / 1e6:.0f} MB"
        )
        print(f"  kept after retention {(results - objects) / count / 1e6:.2f} MB")
        print(f"  ledger {(ledger_bytes(node) - ledger) / count / 1e3:.0f} kB")


if __name__ == "__main__":
    main()
