"""Statistics of the intensities, regardless of where they lie."""

from bisect import bisect_left, bisect_right

import numpy as np

from hilum.radiomics.discretisation import Discretised
from hilum.radiomics.distributions import Features, entropy, mean, ratio
from hilum.radiomics.kernels import for_kernels, kernel
from hilum.radiomics.region import Floats, Image

_FRACTIONS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_BLOCK = 1024
_SHORTS = 1 << 16


def statistics(values: Image, shift: float = 0) -> Features:
    """The features that need no grey levels. Sorts the values in place, since a copy costs as much."""
    x = for_kernels(values)
    if x.dtype == np.int16 and len(x) > _SHORTS:  # NumPy is quick with these only under AVX-512
        _sort_by_counting(x)
    else:
        x.sort()
    rank = _FRACTIONS * (len(x) - 1)  # interpolated linearly between voxels in rank order
    below, above = x[np.array([np.floor(rank), np.ceil(rank)], np.intp)].astype(np.float64)
    p10, p25, median, p75, p90 = below + (above - below) * (rank % 1)
    average, deviation, variance, third, fourth = _moments(x)
    robust = x[bisect_left(x, p10, key=float) : bisect_right(x, p90, key=float)]
    lowest, highest = float(x[0]), float(x[-1])
    mean_square = variance + (average + shift) ** 2
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": mean_square * len(x),
        "InterquartileRange": p75 - p25,
        "Kurtosis": ratio(fourth, variance**2, 0),
        "Maximum": highest,
        "Mean": average,
        "MeanAbsoluteDeviation": deviation,
        "Median": median,
        "Minimum": lowest,
        "Range": highest - lowest,
        # Two different voxels have nothing between their 10th and 90th percentiles.
        "RobustMeanAbsoluteDeviation": _moments(robust)[1] if len(robust) else np.nan,
        "RootMeanSquared": np.sqrt(mean_square),
        "Skewness": ratio(third, variance**1.5, 0),
        "StandardDeviation": np.sqrt(variance),
        "Variance": variance,
    }


def features(image: Discretised, values: Image) -> Features:
    plain = statistics(values, image.settings.voxel_array_shift)
    if image.settings.convention == "ibsi" and plain["Variance"]:
        plain["Kurtosis"] -= 3
    p = image.histogram / image.region.voxel_count
    return plain | {
        "Entropy": entropy(p),
        "TotalEnergy": plain["Energy"] * image.region.voxel_volume,
        "Uniformity": mean(p, p),
    }


def _moments(x: Image) -> tuple[float, ...]:
    """Of sorted values: the mean, the mean absolute deviation, and the central moments 2 to 4."""
    # A flat region has no variance, rather than a rounding error.
    average = float(x[0] if x[0] == x[-1] else x.sum(dtype=np.float64) / len(x))
    sums = np.empty((4, -(-len(x) // _BLOCK)))
    _sum_powers(x, average, sums)
    return average, *(sums.sum(axis=1) / len(x))


@kernel
def _sort_by_counting(x: Image) -> None:
    counts, at = np.zeros(_SHORTS, np.int64), 0
    for value in x:
        counts[value + _SHORTS // 2] += 1
    for index in range(_SHORTS):
        x[at : at + counts[index]] = index - _SHORTS // 2
        at += counts[index]


@kernel
def _sum_powers(x: Image, centre: float, sums: Floats) -> None:
    """Block by block, since one long sum would gather rounding errors."""
    for block in range(sums.shape[1]):
        first = second = third = fourth = 0.0
        for value in x[block * _BLOCK : (block + 1) * _BLOCK]:
            gap = value - centre
            square = gap * gap
            first += abs(gap)
            second += square
            third += square * gap
            fourth += square * square
        sums[0, block], sums[1, block], sums[2, block], sums[3, block] = first, second, third, fourth
