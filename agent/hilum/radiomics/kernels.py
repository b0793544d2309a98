"""How kernels are compiled and spread over cores.

Kernels release the GIL and run on ordinary threads, because Numba's own threading layers are not all safe
after a fork or beside other threads. No floating-point sum is shared between tasks, so the number of cores
never changes a result.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

# There are about this many independent tasks, and each thread holds its own scratch memory.
_MAX_THREADS = 16
# The classes of features alone keep this many threads busy.
_THREADS_PER_PART = 4
# Below this many voxels, tasks are mostly Python, and threads only wait for each other.
_THREADS_PAY_FROM = 50_000


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, and keep the machine code on disk where there is a place for it."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only installation without a home folder compiles in each process
        dispatcher.enable_caching()
    return cast(Callable[P, R], dispatcher)


def for_kernels(values: NDArray[Any]) -> NDArray[Any]:
    """In one of three types, since each costs a compilation."""
    return values if values.dtype in (np.int16, np.float32) else values.astype(np.float64, copy=False)


class _Inline(Executor):
    def submit[**P, R](self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        future: Future[R] = Future()
        future.set_result(function(*args, **kwargs))
        return future


INLINE = _Inline()


def thread_pool(voxels: float) -> Executor:
    """A pool for one extraction. A lasting one would lose its threads in a forked worker."""
    if voxels < _THREADS_PAY_FROM:
        return INLINE
    return ThreadPoolExecutor(_threads(), thread_name_prefix="radiomics")


def parts_for(voxels: int) -> int:
    """Into how many parts each class of features should cut its counting, so that no core is idle."""
    return max(1, min(_threads() // _THREADS_PER_PART, voxels // _THREADS_PAY_FROM))


def shared[Item, Outcome](
    pool: Executor, job: Callable[[Item], Outcome], items: Iterable[Item]
) -> list[Outcome]:
    """`pool.map` for a task of that pool. It does what no thread has begun, so it cannot block the pool."""
    first, *others = items
    tasks = [(pool.submit(job, item), item) for item in others]
    return [job(first), *(job(item) if task.cancel() else task.result() for task, item in tasks)]


def _threads() -> int:
    return min(os.process_cpu_count() or 1, _MAX_THREADS)
