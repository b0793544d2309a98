"""Synthetic cohorts with a known signal, and small recipes."""

import numpy as np

from hilum.bundles.target import Target
from hilum.modelling.candidates import Builder
from hilum.modelling.recipe import Recipe
from hilum.modelling.search import Search


def recipe(prepare=None, validate=None, **search):
    search = {"folds": 2, "counts": [3], "tune": False, "forest_rankings": 2} | search
    validate = {"bootstraps": 200} | (validate or {})
    return Recipe.model_validate({"prepare": prepare or {}, "search": search, "validate": validate})


def target(classes=2, kind="multiclass"):
    names = tuple(map(str, range(classes)))
    return Target(
        column="y", kind="binary" if classes == 2 else kind, classes=names, members=tuple(zip(names))
    )


def arrays(rows=90, columns=8, classes=2, seed=0, signal=1.5, missing=0.0):
    """The first two columns carry the signal. The first class is the largest."""
    random = np.random.default_rng(seed)
    y = np.maximum(np.arange(rows) % (classes + 1) - 1, 0)
    x = random.normal(size=(rows, columns))
    x[:, :2] += signal * y[:, None] * [1, -1]
    x[random.random(x.shape) < missing] = np.nan
    return 100 + x * np.geomspace(0.01, 1000, columns), y


def searched(plan, x, y, kind="multiclass"):
    sets = {"all": np.arange(x.shape[1])}
    return Search(Builder(plan, 0), x, y, np.arange(len(y)), target(y.max() + 1, kind), sets, jobs=1)


def cohort(rows=90, **options):
    x, y = arrays(rows, **options)
    features = {f"original_glcm_F{place}": column for place, column in enumerate(x.T)}
    return {"id": [f"{row:03}" for row in range(rows)], "sick": y} | features
