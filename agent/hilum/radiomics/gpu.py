"""Resampling and filters on a torch device."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from hilum.radiomics.devices import Array, Device
from hilum.radiomics.lines import Operator, Taps
from hilum.radiomics.region import Image


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


class Gpu(Device):
    xp = torch
    slab_voxels = 1 << 22

    def __init__(self, pool: Executor, name: str) -> None:
        super().__init__(pool)
        self.name = name
        self._matrices: dict[tuple[Operator, int], Array] = {}  # every slab needs the same

    def put(self, array: Image) -> Array:
        # Through one axis, since a flipped axis of length one keeps a negative stride, which torch refuses.
        flat = np.require(array, _supported(array.dtype), ["C", "W"]).ravel()
        return torch.from_numpy(flat).view(array.shape).to(self.name)

    def get(self, array: Array) -> Image:
        return np.asarray(array.cpu().numpy())

    def cast(self, array: Array, dtype: DTypeLike) -> Array:
        return array.to(_torch_type(dtype))

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        return torch.empty(tuple(shape), dtype=_torch_type(dtype), device=self.name)

    def along(self, array: Array, axis: int, operator: Operator) -> Array:
        if not isinstance(operator, Taps):
            if (key := (operator, array.shape[axis])) not in self._matrices:
                self._matrices[key] = self.put(_matrix(*key))
            return (array.double().swapaxes(axis, 2) @ self._matrices[key].T).swapaxes(axis, 2)
        lines = self.cast(array, operator.weights.dtype)
        index, weights = self.put(operator.index.T), self.put(operator.weights.T)
        shape = [-1 if each == axis else 1 for each in range(3)]
        terms = (lines.index_select(axis, i).mul_(w.view(shape)) for i, w in zip(index, weights, strict=True))
        total = next(terms)
        for term in terms:
            total += term
        return total

    def each(self, job: Callable[[slice], None], slabs: list[slice]) -> None:
        for slab in slabs:
            job(slab)


def _matrix(operator: Operator, size: int) -> Image:
    """A recursion suits no GPU, but it is linear, so its response to each impulse says all."""
    return np.asarray(operator(np.eye(size)))


def _supported(dtype: DTypeLike) -> np.dtype[Any]:
    """torch can store wide unsigned integers, but not compute with them."""
    kind = np.dtype(dtype)
    return np.promote_types(kind, np.int8) if kind.kind == "u" else kind


def _torch_type(dtype: DTypeLike) -> torch.dtype:
    return torch.from_numpy(np.empty(0, _supported(dtype))).dtype
