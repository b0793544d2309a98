"""The formulas that runs, zones and dependences share: each is a count of things by grey level and size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.discretisation import Discretised
from hilum.radiomics.distributions import Features, central_moment, entropy, mean


def features(
    image: Discretised,
    counts: NDArray[Any],
    sizes: NDArray[Any],
    *,
    small: str,
    large: str,
    size: str,
    thing: str,
    counted: str,
) -> Features:
    """`counts` is indexed (direction, grey level, size). The words are those in the class's feature names."""
    used = counts.any(axis=(0, 1))
    counts = counts.take(image.present, 1).compress(used, 2)
    i, j = image.present.astype(float), sizes[used].astype(float)
    total = counts.sum(axis=(1, 2))
    p = counts / total[:, None, None]
    p_level, p_size = p.sum(axis=2), p.sum(axis=1)
    by_level = {"LowGrayLevel": i**-2, "HighGrayLevel": i**2}
    by_size = {small: j**-2, large: j**2}

    values = {
        f"{thing}Entropy": entropy(p.reshape(len(p), len(i) * len(j))),
        f"{thing}Percentage": 1 / mean(p_size, j),
        f"{thing}Variance": central_moment(p_size, j, 2),
        "GrayLevelVariance": central_moment(p_level, i, 2),
    }
    for name, marginal in (("GrayLevel", p_level), (size, p_size)):
        values[f"{name}NonUniformityNormalized"] = normalised = mean(marginal, marginal)
        values[f"{name}NonUniformity"] = normalised * total
    for level_name, level_weight in by_level.items():
        values[f"{level_name}{counted}Emphasis"] = mean(p_level, level_weight)
    for size_name, size_weight in by_size.items():
        values[f"{size_name}Emphasis"] = mean(p_size, size_weight)
        weighted = np.einsum("dij,j->di", p, size_weight)
        for level_name, level_weight in by_level.items():
            values[f"{size_name}{level_name}Emphasis"] = mean(weighted, level_weight)
    return values
