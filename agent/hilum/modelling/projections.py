"""Reducing features to a few standardised components."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA, FastICA, IncrementalPCA, KernelPCA, TruncatedSVD
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.utils.validation import check_is_fitted, validate_data

from hilum.bundles.steps import Matrix

PROJECTIONS: dict[str, Any] = {
    "pca": lambda count, seed: PCA(count, random_state=seed),
    "incremental_pca": lambda count, seed: IncrementalPCA(count),
    "kernel_pca": lambda count, seed: KernelPCA(count, kernel="rbf", remove_zero_eig=True, random_state=seed),
    "truncated_svd": lambda count, seed: TruncatedSVD(count, random_state=seed),
    "gaussian_projection": lambda count, seed: GaussianRandomProjection(count, random_state=seed),
    "sparse_projection": lambda count, seed: SparseRandomProjection(
        count, dense_output=True, random_state=seed
    ),
    "fast_ica": lambda count, seed: FastICA(count, tol=1e-3, random_state=seed),
    "tsne": lambda count, seed: Tsne(seed),
}


class Tsne:
    """A map of the training rows by openTSNE. A new row goes to the median of its nearest ones.

    That is the first stage of openTSNE's own transform. It needs no optimiser, so a bundle can hold it, and
    a patient's place does not depend on who else is being placed.
    """

    NEIGHBOURS = 10

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, x: Matrix) -> Self:
        from openTSNE import TSNE

        mapper = TSNE(perplexity=min(30, (len(x) - 1) / 3), neighbors="exact", random_state=self.seed)
        self.points = x
        self.places = np.array(mapper.fit(np.pad(x, ((0, 0), (0, max(0, 2 - x.shape[1]))))))
        self.index = NearestNeighbors(n_neighbors=min(self.NEIGHBOURS, len(x) // 2)).fit(x)
        return self

    def transform(self, x: Matrix) -> Matrix:
        return np.asarray(np.median(self.places[self.index.kneighbors(x, return_distance=False)], axis=1))


class Projection(TransformerMixin, BaseEstimator):
    """`k` components by one of the recipes' methods, or as many as the data has. t-SNE always gives two."""

    def __init__(self, method: str = "pca", k: int = 10, random_state: int = 0) -> None:
        self.method = method
        self.k = k
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        count = min(self.k, X.shape[1], len(X) - 1)
        self.projector_ = PROJECTIONS[self.method](count, self.random_state).fit(X)
        self.scaler_ = StandardScaler().fit(self.projector_.transform(X))
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return self.scaler_.transform(self.projector_.transform(X))
