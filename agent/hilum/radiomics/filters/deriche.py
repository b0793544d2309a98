"""Deriche's recursive Gaussian and its second derivative, with the constants that ITK uses.

At distance n the impulse response is the real part of Σ residue × poleⁿ, over two complex poles. So each
line takes one recursion forwards and one backwards, whatever the width of the Gaussian.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.kernels import kernel
from hilum.radiomics.region import Floats

Pair = NDArray[np.complex128]

_RATES = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_SMOOTH = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_CURVED = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
# At this many sigmas the response is below 1e-11.
REACH = 20


@dataclass(frozen=True, eq=False)
class Recursion:
    """Filters each line, extended by its end values, and returns the part `kept`."""

    poles: Pair
    residues: Pair
    kept: slice

    @property
    def size(self) -> int:
        return int(self.kept.stop - self.kept.start)

    def __call__(self, columns: Floats) -> Floats:
        out = columns * -self.residues.real.sum()  # both directions count the centre
        for forwards in (True, False):
            _add_recursion(columns, self.poles, self.residues, forwards, out)
        return np.asarray(out[self.kept])


def smoothing(sigma: float, kept: slice) -> Recursion:
    """Its weights sum to one. `sigma` is in voxels."""
    poles = np.exp(_RATES / sigma)
    return Recursion(poles, _SMOOTH / _sum(poles, _SMOOTH), kept)


def second_derivative(sigma: float, gain: float, kept: slice) -> Recursion:
    """It gives 0 for a constant, and `gain` for n² / 2."""
    poles = np.exp(_RATES / sigma)
    residues = _CURVED - _SMOOTH * _sum(poles, _CURVED) / _sum(poles, _SMOOTH)
    moment = (residues * poles * (1 + poles) / (1 - poles) ** 3).real.sum()
    return Recursion(poles, residues * gain / moment, kept)


def _sum(poles: Pair, residues: Pair) -> float:
    return float((residues * (1 + poles) / (1 - poles)).real.sum())


@kernel
def _add_recursion(columns: Floats, poles: Pair, residues: Pair, forwards: bool, out: Floats) -> None:
    size, width = columns.shape
    real, imaginary = np.empty(width), np.empty(width)  # apart, so that the loop over them vectorises
    for which in range(2):
        pole, residue = poles[which], residues[which]
        end, settled = columns[0 if forwards else size - 1], 1 / (1 - pole)
        for j in range(width):
            real[j], imaginary[j] = end[j] * settled.real, end[j] * settled.imag
        for step in range(size):
            i = step if forwards else size - 1 - step
            row, total = columns[i], out[i]
            for j in range(width):
                a = pole.real * real[j] - pole.imag * imaginary[j] + row[j]
                b = pole.real * imaginary[j] + pole.imag * real[j]
                real[j], imaginary[j] = a, b
                total[j] += residue.real * a - residue.imag * b
