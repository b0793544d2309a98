"""Statistics of the intensities, regardless of where they lie."""

import numpy as np

from hilum.radiomics.discretisation import Discretised
from hilum.radiomics.distributions import Features, central_moment, entropy, mean, ratio
from hilum.radiomics.region import Counts, Floats


def features(image: Discretised) -> Features:
    x, counts, voxels = image.intensities, image.counts, image.region.voxel_count
    p, p_level = counts / voxels, image.histogram / voxels
    p10, p25, median, p75, p90 = _quantiles(x, counts, np.array([0.1, 0.25, 0.5, 0.75, 0.9]))
    robust = (p10 <= x) & (x <= p90)
    energy = (counts * x**2).sum()
    variance = central_moment(p, x, 2)
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": energy,
        "Entropy": entropy(p_level),
        "InterquartileRange": p75 - p25,
        "Kurtosis": ratio(central_moment(p, x, 4), variance**2, 0),
        "Maximum": x[-1],
        "Mean": mean(p, x),
        "MeanAbsoluteDeviation": _absolute_deviation(x, counts),
        "Median": median,
        "Minimum": x[0],
        "Range": x[-1] - x[0],
        "RobustMeanAbsoluteDeviation": _absolute_deviation(x[robust], counts[robust]),
        "RootMeanSquared": np.sqrt(energy / voxels),
        "Skewness": ratio(central_moment(p, x, 3), variance**1.5, 0),
        "TotalEnergy": energy * image.region.voxel_volume,
        "Uniformity": mean(p_level, p_level),
        "Variance": variance,
    }


def _quantiles(x: Floats, counts: Counts, fractions: Floats) -> Floats:
    """Interpolated linearly between voxels in rank order."""
    cumulative = counts.cumsum()
    rank = fractions * (cumulative[-1] - 1)
    below, above = x[np.searchsorted(cumulative, [np.floor(rank), np.ceil(rank)], side="right")]
    return np.asarray(below + (above - below) * (rank % 1))


def _absolute_deviation(x: Floats, counts: Counts) -> float:
    if not len(x):  # two different voxels have nothing between their 10th and 90th percentiles
        return np.nan
    p = counts / counts.sum()
    return float(mean(p, np.abs(x - mean(p, x))))
