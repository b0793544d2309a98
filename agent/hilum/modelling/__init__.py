"""From tables to a validated model and its report. It needs the extra `modelling`.

Names load on first use, so that the processes of a search import only what they fit.
"""

from typing import TYPE_CHECKING

from hilum.lazy import on_first_use

if TYPE_CHECKING:
    from hilum.bundles.bundle import load_bundle
    from hilum.modelling.estimator import RecipeClassifier
    from hilum.modelling.evaluation import evaluate
    from hilum.modelling.preparation import AnovaFilter, CorrelationFilter
    from hilum.modelling.projections import Projection
    from hilum.modelling.recipe import load_recipe
    from hilum.modelling.training import train

__all__ = [
    "AnovaFilter",
    "CorrelationFilter",
    "Projection",
    "RecipeClassifier",
    "evaluate",
    "load_bundle",
    "load_recipe",
    "train",
]
__getattr__ = on_first_use(
    {
        "bundles.bundle": ("load_bundle",),
        "modelling.estimator": ("RecipeClassifier",),
        "modelling.preparation": ("AnovaFilter", "CorrelationFilter"),
        "modelling.projections": ("Projection",),
        "modelling.recipe": ("load_recipe",),
        "modelling.evaluation": ("evaluate",),
        "modelling.training": ("train",),
    }
)
