"""A thread that repeats one step, and outlives that step's errors."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 2.0
# How long a step may take before the process counts as stuck. Most loops can wait on a slow PACS.
LOCAL_PATIENCE, PATIENCE = 600.0, 3600.0

_running: set[Loop] = set()  # started and not stopped, so one that has died is still here


class Loop(threading.Thread):
    """`step` returns how long to sleep unless woken."""

    def __init__(self, name: str, step: Callable[[], float], patience: float = PATIENCE) -> None:
        super().__init__(name=name, daemon=True)
        self.errors = 0
        self._patience = patience
        self._busy_since: float | None = None
        self._step = step
        self._woken = threading.Event()
        self._stopping = threading.Event()

    def start(self) -> None:
        super().start()
        _running.add(self)

    def is_stuck(self, now: float) -> bool:
        since = self._busy_since
        return since is not None and now - since > self._patience

    def wake(self) -> None:
        self._woken.set()

    def stop(self, timeout: float = 10) -> None:
        _running.discard(self)
        self._stopping.set()
        self.wake()
        self.join(timeout)

    def run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            self._busy_since = time.monotonic()
            try:
                pause = self._step()
            except Exception:
                self.errors += 1
                log.exception("The %s failed, and will try again", self.name)
                self._stopping.wait(PAUSE_AFTER_ERROR)
            else:
                self._busy_since = None
                if not self._stopping.is_set():
                    self._woken.wait(pause)


def running_loops() -> list[Loop]:
    """Those of this process."""
    return sorted(_running.copy(), key=lambda loop: loop.name)


def back_off(failures: int, longest: float) -> float:
    """1, 2, 4 ... seconds."""
    return min(longest, 2.0 ** min(failures - 1, 30))
