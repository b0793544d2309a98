"""Timing the stages of an analysis, and telling the caller as each begins."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STAGES = ("decode", "segment", "measure", "radiomics", "plugins", "encode")

Progress = Callable[[str], object]


@contextmanager
def stage(name: str, seconds: dict[str, float], progress: Progress | None = None) -> Iterator[None]:
    if progress:
        progress(name)
    start = time.perf_counter()
    try:
        yield
    finally:
        seconds[name] = round(seconds.get(name, 0) + time.perf_counter() - start, 3)
