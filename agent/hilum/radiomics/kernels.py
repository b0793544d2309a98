"""How kernels are compiled and spread over cores.

Kernels release the GIL and run on ordinary threads, because Numba's own threading layers are not all safe
after a fork or beside other threads. No floating-point sum is shared between tasks, so the number of cores
never changes a result.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

# There are about this many independent tasks, and each thread holds its own scratch memory.
_MAX_THREADS = 8


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, and keep the machine code on disk where there is a place for it."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only installation without a home folder compiles in each process
        dispatcher.enable_caching()
    return cast(Callable[P, R], dispatcher)


def thread_pool() -> ThreadPoolExecutor:
    """A pool for one extraction. A lasting one would lose its threads in a forked worker."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return ThreadPoolExecutor(min(cores, _MAX_THREADS), thread_name_prefix="radiomics")
