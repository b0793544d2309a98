"""Resampling of training rows. A ratio is the smallest class over the largest, afterwards."""

from functools import partial
from typing import Any

import numpy as np
from imblearn import combine, over_sampling, under_sampling

from hilum.bundles.steps import Index
from hilum.modelling.recipe import Search

_UNDER = {
    "cluster_centroids": under_sampling.ClusterCentroids,
    "random_under": under_sampling.RandomUnderSampler,
    "near_miss": under_sampling.NearMiss,
}
_CLEANING = {
    "tomek": under_sampling.TomekLinks,
    "enn": under_sampling.EditedNearestNeighbours,
    "repeated_enn": under_sampling.RepeatedEditedNearestNeighbours,
    "condensed_nn": under_sampling.CondensedNearestNeighbour,
    "one_sided": under_sampling.OneSidedSelection,
    "all_knn": under_sampling.AllKNN,
}
_OVER = {
    "random_over": over_sampling.RandomOverSampler,
    "smote": over_sampling.SMOTE,
    "borderline_smote": over_sampling.BorderlineSMOTE,
    "kmeans_smote": partial(over_sampling.KMeansSMOTE, cluster_balance_threshold=0.1),
    "svm_smote": over_sampling.SVMSMOTE,
    "adasyn": over_sampling.ADASYN,
    "smote_tomek": combine.SMOTETomek,
}
_NEIGHBOURS = 5


def ratios(name: str, search: Search, y: Index) -> list[float | None]:
    """Those that would change these classes. A sampler that takes no ratio has None."""
    if name not in _UNDER | _OVER:
        return [None]
    counts = np.bincount(y)
    listed = search.under_ratios if name in _UNDER else search.over_ratios
    return [ratio for ratio in sorted(listed) if ratio > counts.min() / counts.max()]


def build_sampler(name: str, ratio: float | None, y: Index, seed: int) -> Any:
    sampler = (_UNDER | _CLEANING | _OVER)[name]()
    neighbours = max(1, min(_NEIGHBOURS, int(np.bincount(y).min()) - 1))  # a rare grade has fewer
    settings: dict[str, Any] = {
        "random_state": seed,
        "n_neighbors" if name == "adasyn" else "k_neighbors": neighbours,
    }
    if name == "kmeans_smote":
        del settings["k_neighbors"]  # within a cluster, its own two are as many as can be expected
    if ratio:
        settings["sampling_strategy"] = partial(_sizes_under if name in _UNDER else _sizes_over, ratio=ratio)
    return sampler.set_params(
        **{key: value for key, value in settings.items() if key in sampler.get_params()}
    )


def _sizes_under(y: Index, ratio: float) -> dict[int, int]:
    counts = np.bincount(y)
    return dict(enumerate(np.minimum(counts, round(counts.min() / ratio)).tolist()))


def _sizes_over(y: Index, ratio: float) -> dict[int, int]:
    counts = np.bincount(y)
    return dict(enumerate(np.maximum(counts, round(counts.max() * ratio)).tolist()))
