"""The size and form of a region within one plane, from its outline by marching squares."""

import numpy as np

from hilum.radiomics.diameters import maximum_diameters
from hilum.radiomics.distributions import Features
from hilum.radiomics.region import Region
from hilum.radiomics.shape import axis_lengths

# A square's corners are four pixel centres, and its case has a bit for each one in the region: 1 and 2 in
# the upper row, 4 and 8 in the lower. Pixels that touch only at a corner get separate outlines.
_CORNERS = np.array([case.bit_count() for case in range(16)])
_DIAGONAL = np.isin(np.arange(16), (6, 9))
_COVERED = np.where(_DIAGONAL, 1 / 4, np.array([0, 1 / 8, 1 / 2, 7 / 8, 1])[_CORNERS])
_CUT_CORNERS = _CORNERS % 2 + 2 * _DIAGONAL


def features(region: Region, normal: int, convention: str) -> Features:
    """The region is one voxel thick along the axis `normal`."""
    plane = region.mask.take(1, normal).view(np.uint8)
    height, width = np.delete(region.spacing, normal)
    cases = plane[:-1, :-1] | plane[:-1, 1:] << 1 | plane[1:, :-1] << 2 | plane[1:, 1:] << 3
    squares = np.bincount(cases.ravel(), minlength=16)
    surface = (squares * _COVERED).sum() * height * width
    perimeter = (squares * _CUT_CORNERS).sum() * np.hypot(height, width) / 2
    perimeter += (squares[3] + squares[12]) * width + (squares[5] + squares[10]) * height
    _, minor, major = axis_lengths(region, convention)
    sphericity = 2 * np.sqrt(np.pi * surface) / perimeter
    return {
        "Elongation": minor / major,
        "MajorAxisLength": major,
        "MaximumDiameter": maximum_diameters(region)[normal],
        "MeshSurface": surface,
        "MinorAxisLength": minor,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / surface,
        "PixelSurface": region.voxel_count * height * width,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
    }
