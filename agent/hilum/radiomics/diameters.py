"""The greatest distances between mesh vertices, within each family of planes and in space.

The farthest pair lies on the convex hull, so only hull corners are compared: for a lung, some thousands out
of a million vertices.
"""

import math
from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.kernels import INLINE, kernel, shared
from hilum.radiomics.region import Floats, Mask, Region

# Rows of (z, y, x), in half voxels.
Vertices = NDArray[np.int32]


def maximum_diameters(region: Region, pool: Executor = INLINE) -> list[float]:
    """Millimetres in planes of equal z, of equal y, of equal x, and in space."""
    vertices = np.concatenate(shared(pool, partial(_vertices, region), range(3)))
    scale, corners = np.array(region.spacing) / 2, np.zeros((3, len(vertices)), bool)

    def in_planes(axis: int) -> float:
        along = (axis + 1) % 3
        ends = np.full((2 * region.mask.shape[axis], 2 * region.mask.shape[along], 2), -1, np.int32)
        return _diameter_in_planes(vertices, axis, scale, ends, corners[axis])

    diameters = shared(pool, in_planes, range(3))
    # A corner of the hull in space is a corner in each of its three planes.
    return [*diameters, _diameter(vertices, np.flatnonzero(corners.all(axis=0)), scale)]


def _vertices(region: Region, axis: int) -> Vertices:
    """The mesh has a vertex halfway between each voxel and each face neighbour outside the region."""
    flat, stride = region.mask.ravel(), region.mask.strides[axis]
    before = np.flatnonzero(flat[stride:] != flat[:-stride])
    vertices = 2 * np.stack(np.unravel_index(before, region.mask.shape), axis=1, dtype=np.int32)
    vertices[:, axis] += 1
    return vertices


@kernel
def _diameter_in_planes(
    vertices: Vertices, axis: int, scale: Floats, ends: NDArray[np.int32], corners: Mask
) -> float:
    """Also marks in `corners` each vertex that is a corner of its plane's hull."""
    u, v = (axis + 1) % 3, (axis + 2) % 3
    for index in range(len(vertices)):
        plane, line = vertices[index, axis], vertices[index, u]
        for side in range(2):
            end = ends[plane, line, side]
            if end < 0 or (2 * side - 1) * (vertices[index, v] - vertices[end, v]) > 0:
                ends[plane, line, side] = index

    diameter = 0.0
    hull = np.empty(2 * ends.shape[1], np.intp)
    for plane in range(len(ends)):
        size = 0
        for side in range(2):  # Andrew's monotone chain, over the first and then the last vertex of each line
            first = size
            for line in range(ends.shape[1]):
                c = ends[plane, line, side]
                if c < 0:
                    continue
                while size - first >= 2:
                    a, b = hull[size - 2], hull[size - 1]
                    turn = (vertices[b, u] - vertices[a, u]) * (vertices[c, v] - vertices[a, v])
                    turn -= (vertices[b, v] - vertices[a, v]) * (vertices[c, u] - vertices[a, u])
                    if (2 * side - 1) * turn < 0:
                        break
                    size -= 1
                hull[size] = c
                size += 1
        for corner in hull[:size]:
            corners[corner] = True
        diameter = max(diameter, _diameter(vertices, hull[:size], scale))
    return diameter


@kernel
def _diameter(vertices: Vertices, chosen: NDArray[np.intp], scale: Floats) -> float:
    squared = 0.0
    for i in range(len(chosen)):
        for j in range(i):
            distance = 0.0
            for axis in range(3):
                distance += ((vertices[chosen[i], axis] - vertices[chosen[j], axis]) * scale[axis]) ** 2
            squared = max(squared, distance)
    return math.sqrt(squared)
