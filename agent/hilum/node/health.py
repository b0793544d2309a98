"""What a probe is told. Each function gives the faults, in fixed words that anyone may read."""

import tempfile
import time

from hilum.node.loop import running_loops
from hilum.node.spool import Spool
from hilum.node.supervisor import Supervisor


def liveness() -> list[str]:
    """Only what a restart can mend. A full disk, or a PACS or broker that is away, is not that."""
    faults, now = [], time.monotonic()
    for loop in running_loops():
        if not loop.is_alive():
            faults.append(f"The {loop.name} has ended.")
        elif loop.is_stuck(now):
            faults.append(f"The {loop.name} is stuck.")
    return faults


def node_readiness(spool: Spool) -> list[str]:
    """It can take images, and for that it needs no worker, broker or destination."""
    try:
        spool.check_room()
        with tempfile.TemporaryFile(dir=spool.scratch, buffering=0) as file:
            file.write(b"\0")
    except OSError:
        return [*liveness(), "The spool is full, or cannot be written."]
    return liveness()


def worker_readiness(spool: Spool, supervisor: Supervisor) -> list[str]:
    process = supervisor.process
    if process and spool.exists() and spool.is_warm(process.pid):
        return liveness()
    return [*liveness(), "The worker is not warm."]
