"""Where resampling and filters run. They are written once, for NumPy arrays and torch tensors alike."""

import ctypes
import logging
import math
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hilum.radiomics.lines import Operator, Taps
from hilum.radiomics.region import Image

log = logging.getLogger(__name__)

Array = Any
Pass = tuple[int, Operator]

# Below this many voxels the CPU is done before a GPU has started.
_GPU_PAYS_FROM = 1e6


class Device:
    """The CPU. It works in slabs that fit a core's cache, shared among threads."""

    xp: Any = np
    slab_voxels = 1 << 16

    def __init__(self, pool: Executor) -> None:
        self.pool = pool

    def put(self, array: Image) -> Array:
        return array

    def get(self, array: Array) -> Image:
        return np.asarray(array)

    def cast(self, array: Array, dtype: DTypeLike) -> Array:
        return array.astype(dtype, copy=False)

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def along(self, array: Array, axis: int, operator: Operator) -> Array:
        lines = array.swapaxes(0, axis)
        if isinstance(operator, Taps):
            columns = np.require(lines, operator.weights.dtype, ["C", "W"])
        else:
            columns = np.array(lines, np.float64, order="C")
        done = operator(columns.reshape(len(lines), -1))
        return done.reshape(-1, *lines.shape[1:]).swapaxes(0, axis)

    def each(self, job: Callable[[slice], None], slabs: list[slice]) -> None:
        list(self.pool.map(job, slabs))

    def in_slabs(self, job: Callable[[slice], None], shape: Sequence[int], axis: int = 0) -> None:
        """Call `job` with ranges along an axis that together cover it."""
        size = shape[axis]
        thickness = max(self.slab_voxels * size // math.prod(shape), 1)
        self.each(job, [slice(start, min(start + thickness, size)) for start in range(0, size, thickness)])

    def apply(
        self,
        array: Array,
        passes: Sequence[Pass],
        dtype: DTypeLike = np.float64,
        finish: Callable[[Array], Array] | None = None,
        between: DTypeLike = np.float64,
        spare: Array = None,
    ) -> Array:
        """Run operators in turn, each along its axis.

        Each result but the last is rounded to `between`. The last goes through `finish`, and becomes `dtype`.
        An earlier result may be given as `spare`, to be overwritten: fresh memory costs more than a pass.
        """
        # Passes share one trip through memory for as long as they leave an axis to cut slabs along.
        count = next(
            (n for n in range(len(passes)) if {0, 1} <= {a for a, _ in passes[: n + 1]}), len(passes)
        )
        now, later = passes[:count], passes[count:]
        sizes = {axis: operator.size for axis, operator in now}
        free = 1 if 0 in sizes else 0
        shape = [sizes.get(axis, size) for axis, size in enumerate(array.shape)]
        out = spare if not later and spare is not None else self.empty(shape, between if later else dtype)

        def job(slab: slice) -> None:
            where = (slice(None),) * free + (slab,)
            part = array[where]
            for done, (axis, operator) in enumerate(now):
                part = self.along(self.cast(part, between) if done else part, axis, operator)
            out[where] = finish(part) if finish and not later else part

        self.in_slabs(job, array.shape, free)
        return self.apply(out, later, dtype, finish, between, spare) if later else out


def device_name(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"the device must be auto, cpu, cuda or cuda:N, not {name!r}")
    return name


def or_on_the_cpu[Outcome](work: Callable[[str], Outcome], name: str) -> Outcome:
    """A GPU that nobody asked for must not fail the work: it may be full, too old, or lost in a fork."""
    try:
        return work(name)
    except RuntimeError as error:
        if name != "auto" or "CUDA" not in str(error):
            raise
        log.warning("Radiomics go on without the GPU: %s", str(error).splitlines()[0])
    return work("cpu")


def choose_device(name: str, pool: Executor, voxels: float) -> Device:
    if device_name(name) == "cpu" or (name == "auto" and not (voxels >= _GPU_PAYS_FROM and _has_driver())):
        return Device(pool)
    from hilum.radiomics.gpu import Gpu, gpu_count

    if int(name.partition(":")[2] or 0) < gpu_count():
        return Gpu(pool, "cuda" if name == "auto" else name)
    if name == "auto":
        return Device(pool)
    raise ValueError(f"there is no device {name!r}: torch sees {gpu_count()} CUDA devices")


def _has_driver() -> bool:
    """Asking torch would cost seconds of import on every machine without a GPU."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
