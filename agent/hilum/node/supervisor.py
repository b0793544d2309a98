"""Keeping a worker process alive. It dies with its supervisor, however that one ends."""

import json
import logging
import subprocess
import time
from contextlib import suppress

from hilum.lifeline import end_child, start_child
from hilum.node.loop import back_off
from hilum.node.settings import Settings

log = logging.getLogger(__name__)

HEALTHY_SECONDS = 30
DRAIN_SECONDS = 20


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        choices = settings.model_dump(mode="json", include={"data", "segmenter", "device", "log_format"})
        self._briefing = json.dumps(choices | {"broker": settings.broker_url})
        self.process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self._failures = 0

    def step(self) -> float:
        if self.process is None:
            self.process = start_child("hilum.node.worker")
            self._started_at = time.monotonic()
            assert self.process.stdin
            self.process.stdin.write(f"{self._briefing}\n".encode())
        elif (code := self.process.poll()) is not None:
            end_child(self.process)
            self.process = None
            self._failures = (
                1 if time.monotonic() - self._started_at > HEALTHY_SECONDS else self._failures + 1
            )
            pause = back_off(self._failures, HEALTHY_SECONDS)
            log.warning("A worker ended with status %d. A new one starts in %.0f s", code, pause)
            return pause
        return 0.2


def stop_together(supervisors: list[Supervisor]) -> None:
    """Let each worker finish its study. If one cannot, the ledger still has the job."""
    processes = [each.process for each in supervisors if each.process]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + DRAIN_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        end_child(process)
