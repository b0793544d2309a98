"""The triangles that marching cubes puts in each of the 256 kinds of cube.

A cube's corners are eight voxel centres. Corner `c` lies at (z, y, x) = the three bits of `c`, and a cube's
case has bit `c` set when that corner is in the region. Vertices are the midpoints of the crossed edges.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

CORNERS = np.array([(c >> 2, c >> 1 & 1, c & 1) for c in range(8)])

# Each face's corners, all in the same sense of rotation when seen from outside.
_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))

# pyradiomics meshes a cube that holds this corner as its complement, turned inside out.
_PIVOT = 6

# Geometry fixes the surface's outline in a cube, but not the diagonals that split a bent outline into
# triangles, and those move area and volume. Each number picks, for one case without the pivot, the split
# with the area and volume that pyradiomics 3.0.1 measures on that single cube. See `_split`.
_SPLITS = (
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 4,
    0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 1, 0, 0, 2, 0, 0, 2, 2, 1, 0, 0, 0, 4, 0, 260, 260, 0,
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 40, 4, 60, 0, 7,
    0, 0, 4, 0, 0, 0, 4, 60, 2, 2, 0, 2, 2, 0, 4, 0, 1, 2, 0, 0, 1, 40, 0, 7, 0, 100, 1, 0, 66, 0, 7, 0,
)  # fmt: skip

Edge = frozenset[int]


@cache
def triangles() -> NDArray[np.float64]:
    """Vertices indexed (case, triangle, vertex, axis), facing outwards and padded with empty triangles."""
    edges = np.zeros((256, 5, 3, 2), np.intp)
    cases = (case for case in range(256) if not case >> _PIVOT & 1)
    for case, split in zip(cases, _SPLITS, strict=True):
        for index, triangle in enumerate(t for outline in _outlines(case) for t in _split(outline, split)):
            edges[case, index] = [tuple(edge) for edge in triangle]
        edges[255 - case] = edges[case, :, ::-1]
    return np.asarray(CORNERS[edges].mean(axis=3))


def _outlines(case: int) -> list[list[Edge]]:
    """The closed loops in which the surface meets the cube's faces, as the edges that they cross."""
    following = {}
    for face in _FACES:
        inside = [case >> corner & 1 for corner in face]
        for last in range(4):
            if inside[last] and not inside[last - 3]:
                first = last
                while inside[first - 1]:
                    first -= 1
                following[Edge((face[first - 1], face[first]))] = Edge((face[last], face[last - 3]))
    outlines = []
    while following:
        edge, outline = min(following, key=sorted), []
        while edge in following:
            outline.append(edge)
            edge = following.pop(edge)
        outlines.append(outline)
    return outlines


def _split(outline: list[Edge], split: int) -> list[tuple[Edge, Edge, Edge]]:
    """Cut one corner after another off the outline. `split` lists them as mixed-radix digits."""
    left, cut = list(outline), []
    while len(left) >= 3:
        split, corner = divmod(split, len(left))
        cut.append((left[corner - 1], left[corner], left[(corner + 1) % len(left)]))
        del left[corner]
    return cut
