"""A thread that repeats one step, and outlives that step's errors."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 2.0


class Loop(threading.Thread):
    """`step` returns how long to sleep unless woken."""

    def __init__(self, name: str, step: Callable[[], float]) -> None:
        super().__init__(name=name, daemon=True)
        self._step = step
        self._woken = threading.Event()
        self._stopping = threading.Event()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, timeout: float = 10) -> None:
        self._stopping.set()
        self.wake()
        self.join(timeout)

    def run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                pause = self._step()
            except Exception:
                log.exception("The %s failed, and will try again", self.name)
                self._stopping.wait(PAUSE_AFTER_ERROR)
            else:
                if not self._stopping.is_set():
                    self._woken.wait(pause)


def back_off(failures: int, longest: float) -> float:
    """1, 2, 4 ... seconds."""
    return min(longest, 2.0 ** min(failures - 1, 30))
