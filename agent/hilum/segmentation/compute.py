"""Where the work runs, and how it is shared between cores.

Torch's own threads spin while they wait for each other after every operation. Two processes doing that
on the same two cores each ran 25 times slower. So torch is held to one thread here, and ordinary
threads take whole batches instead. The masks then do not depend on the number of cores either.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import torch

MAX_THREADS = 8  # each one costs memory, and more gain little
_ONE_AT_A_TIME = threading.Lock()  # torch's settings belong to the whole process


@dataclass(frozen=True)
class Compute:
    device: torch.device
    pool: Executor | None = None

    def each[Item](self, job: Callable[[Item], None], items: Iterable[Item]) -> None:
        list(self.pool.map(job, items) if self.pool else map(job, items))


@contextmanager
def computing_on(device: torch.device) -> Iterator[Compute]:
    """Use as many threads as torch was set to, and leave its settings as they were."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    with _ONE_AT_A_TIME:
        threads, precision = torch.get_num_threads(), convolutions.fp32_precision
        torch.set_num_threads(1)
        convolutions.fp32_precision = "ieee"  # cuDNN's default rounds to 10 bits, unlike the CPU
        try:
            with ThreadPoolExecutor(
                min(threads, MAX_THREADS), "segment", torch.set_num_threads, (1,)
            ) as pool:
                yield Compute(device, pool)
        finally:
            torch.set_num_threads(threads)
            convolutions.fp32_precision = precision


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (colon and not number.isdecimal())):
        raise ValueError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise ValueError(f"There is no device {name!r}: torch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device(name)
