"""The size and form of a region, from its surface mesh and its principal axes."""

from concurrent.futures import Executor
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.diameters import maximum_diameters
from hilum.radiomics.distributions import Features
from hilum.radiomics.kernels import INLINE, kernel
from hilum.radiomics.marching_cubes import triangles
from hilum.radiomics.region import Counts, Floats, Region


def features(region: Region, convention: str, pool: Executor = INLINE) -> Features:
    area, volume = _mesh_area_and_volume(region)
    least, minor, major = axis_lengths(region, convention)
    in_slice, in_column, in_row, in_space = maximum_diameters(region, pool)
    sphericity = np.cbrt(36 * np.pi * volume**2) / area
    return {
        "Compactness1": sphericity**1.5 / (6 * np.pi),
        "Compactness2": sphericity**3,
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": in_column,
        "Maximum2DDiameterRow": in_row,
        "Maximum2DDiameterSlice": in_slice,
        "Maximum3DDiameter": in_space,
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": region.voxel_count * region.voxel_volume,
    }


def _mesh_area_and_volume(region: Region) -> tuple[np.float64, np.float64]:
    """Sum over kinds of cube, with no mesh in memory.

    The volume is that of the tetrahedra between the origin and each triangle, which is linear in the cube's
    position. pyradiomics' mesh can have holes, so the origin has to be its own: the padded box's corner.
    """
    tally = np.zeros((256, 4), np.int64)
    _tally_cubes(region.mask.view(np.uint8), tally)
    cases = np.flatnonzero(tally[:, 0])
    cubes, positions = tally[cases, 0], tally[cases, 1:] * region.spacing
    a, normals = (
        triangles()[cases, :, 0] * region.spacing,
        _normals()[cases] * region.voxel_volume / region.spacing,
    )
    area = (cubes * np.linalg.norm(normals, axis=2).sum(axis=1)).sum() / 2
    volume = (normals * (cubes[:, None, None] * a + positions[:, None])).sum() / 6
    return area, volume


@cache
def _normals() -> Floats:
    """Of each triangle in a unit cube, as long as twice its area."""
    a, b, c = np.moveaxis(triangles(), 2, 0)
    return np.cross(b - a, c - a)


@kernel
def _tally_cubes(mask: NDArray[np.uint8], tally: Counts) -> None:
    """For each case that holds some surface: the number of cubes, and the sums of their z, y and x."""
    depth, height, width = mask.shape
    cases = np.empty(width - 1, np.uint8)
    for z in range(depth - 1):
        for y in range(height - 1):
            a, b, c, d = mask[z, y], mask[z, y + 1], mask[z + 1, y], mask[z + 1, y + 1]
            for x in range(width - 1):
                left = a[x] | b[x] << 2 | c[x] << 4 | d[x] << 6
                right = a[x + 1] | b[x + 1] << 2 | c[x + 1] << 4 | d[x + 1] << 6
                cases[x] = left | right << 1
            for x in range(width - 1):
                case = cases[x]
                if 0 < case < 255:
                    tally[case, 0] += 1
                    tally[case, 1] += z
                    tally[case, 2] += y
                    tally[case, 3] += x


def axis_lengths(region: Region, convention: str) -> Floats:
    """Four standard deviations of the voxel centres along each principal axis, shortest first."""
    starts, stops = region.spans.astype(np.intp).T
    lengths = stops - starts
    centres = np.array(np.unravel_index(starts, region.mask.shape), float)
    centres[2] += (lengths - 1) / 2
    centres -= (centres * lengths).sum(axis=1, keepdims=True) / region.voxel_count
    scatter = np.einsum("is,js->ij", centres * lengths, centres)
    scatter[2, 2] += (lengths * (lengths**2 - 1) / 12).sum()  # within the spans
    freedom = region.voxel_count - (convention == "ibsi")
    covariance = scatter / freedom * np.outer(region.spacing, region.spacing)
    return np.asarray(4 * np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0)))
