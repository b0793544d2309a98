"""Points on a sphere, and the spherical harmonics there."""

import math
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.region import Floats

_GOLDEN = (1 + math.sqrt(5)) / 2


def icosphere(subdivisions: int) -> Floats:
    """The corners of a unit icosahedron whose triangles were each cut in four so many times."""
    corners = np.array(
        [np.roll((a, b * _GOLDEN, 0), turn) for a, b, turn in product((-1, 1), (-1, 1), range(3))]
    )
    faces = _unit(
        np.array([t for t in combinations(corners, 3) if all(p @ q > 0 for p, q in combinations(t, 2))])
    )
    for _ in range(subdivisions):
        middles = _unit(faces + np.roll(faces, 1, axis=1))
        tips = np.stack([faces, middles, np.roll(middles, -1, axis=1)], axis=2)
        faces = np.concatenate([middles, *tips])
    return np.unique(faces.reshape(-1, 3) + 0.0, axis=0)  # adding zero merges −0 with 0


def harmonics(points: Floats, degree: int) -> NDArray[np.complex128]:
    """Indexed (point, order). The two angles are swapped, as they are in pyradiomics."""
    from scipy.special import lpmv

    azimuth, polar = np.arccos(points[:, 2:]), np.arctan2(points[:, 1:2], points[:, :1])
    orders = np.arange(-degree, degree + 1)
    factorials = np.array([math.factorial(degree - m) / math.factorial(degree + m) for m in orders])
    scale = np.sqrt((2 * degree + 1) / (4 * np.pi) * factorials)
    return np.asarray(scale * lpmv(orders, degree, np.cos(polar)) * np.exp(1j * orders * azimuth))


def _unit(points: Floats) -> Floats:
    return np.asarray(points / np.linalg.norm(points, axis=-1, keepdims=True))
