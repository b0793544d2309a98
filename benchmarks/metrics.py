"""What a scrape costs with a long ledger: python -m benchmarks.metrics [STUDIES]"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from prometheus_client import generate_latest
from sqlalchemy import insert

from hilum.analysis.stopwatch import STAGES
from hilum.node.ledger import Ledger
from hilum.node.metrics import NodeMetrics
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import DeliveryRow, JobRow, SeriesRow, StudyRow

PACS = "PACS@127.0.0.1:104"
OUTCOME = {"priority": "high", "findings": "x" * 3000, "seconds": dict.fromkeys(STAGES, 1.0)}
TEXTS = dict.fromkeys(("patient_id", "accession_number", "number", "description", "sender"), "")


def fill(ledger: Ledger, ids: range) -> None:
    """Each study has three series, one result, and three delivered objects."""
    rows = {
        StudyRow: [{"id": n, "study_instance_uid": str(n)} for n in ids],
        SeriesRow: [
            {"id": 3 * n + k, "study_id": n, "series_instance_uid": str(k), "state": state}
            | {"first_at": n, "last_at": n, **TEXTS}
            for n in ids
            for k, state in enumerate(("analysed", "passed over", "declined"))
        ],
        JobRow: [
            {"id": n, "name": str(n), "series_id": 3 * n, "patient_id": "", "inputs": "", "state": "analysed"}
            | {"queued_at": n, "due_at": n, "started_at": n + 1, "published_at": n + 7, "outcome": OUTCOME}
            for n in ids
        ],
        DeliveryRow: [
            {"job_id": n, "destination": PACS, "file": file, "state": "delivered"}
            | {"due_at": 0, "delivered_at": n + 8}
            for n in ids
            for file in ("key.dcm", "seg.dcm", "sr.dcm")
        ],
    }
    with ledger.write() as session:
        for table, values in rows.items():
            session.execute(insert(table.__table__), values)


def scrape(metrics: NodeMetrics) -> tuple[float, bool]:
    start = time.process_time()
    whole = b"hilum_results_total" in generate_latest(metrics)
    return time.process_time() - start, whole


def main(studies: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data=Path(folder), send_to=[PACS])
        ledger, spool = Ledger(settings.data), Spool(settings.data)
        spool.create("embedded")
        ledger.migrate()
        for start in range(1, studies + 1, 5000):
            fill(ledger, range(start, min(start + 5000, studies + 1)))
        metrics = NodeMetrics(settings, ledger, spool)
        first = [scrape(metrics)]
        while not first[-1][1]:
            first.append(scrape(metrics))
        print(f"Counting {studies} studies afresh: {sum(each[0] for each in first):.1f} s of CPU")
        print(f"After a restart: {1000 * scrape(NodeMetrics(settings, ledger, spool))[0]:.0f} ms")
        print(f"Each scrape: {1000 * statistics.median(scrape(metrics)[0] for _ in range(9)):.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
