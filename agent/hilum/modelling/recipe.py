"""A recipe: what to extract, which models to try and how to test the winner. See docs/recipes.md."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from hilum.analysis.extraction import Extraction, RegionName

SHIPPED = Path(__file__).with_name("recipes")

type Selector = Literal[
    "none", "anova", "kruskal", "rfe", "relief", "l1", "lasso", "ridge", "z_test", "forest", "pca",
    "incremental_pca", "kernel_pca", "truncated_svd", "gaussian_projection", "sparse_projection", "fast_ica",
    "tsne",
]  # fmt: skip
type Sampler = Literal[
    "none", "cluster_centroids", "random_under", "near_miss", "tomek", "enn", "repeated_enn", "condensed_nn",
    "one_sided", "all_knn", "random_over", "smote", "borderline_smote", "kmeans_smote", "svm_smote", "adasyn",
    "smote_tomek",
]  # fmt: skip
type Classifier = Literal[
    "logistic", "lasso", "lda", "tree", "forest", "adaboost", "naive_bayes", "mlp", "svm", "xgboost",
    "lightgbm", "knn",
]  # fmt: skip
type Some[Item] = Annotated[tuple[Item, ...], Field(min_length=1, max_length=100)]
type Share = Annotated[float, Field(gt=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Extract(_Part):
    regions: tuple[RegionName, ...] = ("lungs",)
    radiomics: str | dict[str, Any] = "diagnosis"
    measurements: bool = False
    denoise: bool | Literal["both"] = False

    @field_validator("radiomics")
    @classmethod
    def _beside_the_recipe(cls, value: str | dict[str, Any], info: ValidationInfo) -> str | dict[str, Any]:
        return (
            str(info.context / value) if info.context and isinstance(value, str) and "." in value else value
        )

    def resolve(self) -> Extraction:
        """With every setting spelled out, so that a later change to a preset cannot reach a trained model."""
        from hilum.radiomics import PRESETS, dump_settings, load_settings
        from hilum.radiomics.checks import known

        source = self.radiomics
        named = isinstance(source, str) and "." not in source
        settings = PRESETS[known(source, PRESETS, "preset")] if named else load_settings(source)
        extraction = Extraction.model_validate(dict(self) | {"radiomics": dump_settings(settings)})
        return Extraction.model_validate_json(extraction.model_dump_json())  # as a table will hold it


class Prepare(_Part):
    impute: Literal["median", "mice"] = "median"
    mice_rounds: int = Field(default=3, ge=1, le=100)
    max_correlation: Share = 1.0
    anova_p: Share | None = None


class Search(_Part):
    selectors: Some[Selector] = ("none",)
    counts: Some[Annotated[int, Field(ge=1)]] = (10, 30)
    forest_rankings: int = Field(default=100, ge=1, le=10_000)
    samplers: Some[Sampler] = ("none",)
    under_ratios: Some[Share] = (1.0,)
    over_ratios: Some[Share] = (1.0,)
    classifiers: Some[Classifier] = ("logistic",)
    grids: dict[Classifier, dict[str, Some[Any]]] = {}
    folds: int = Field(default=5, ge=2, le=100)
    repeats: int = Field(default=1, ge=1, le=100)
    metric: Literal["auc", "average_precision"] = "auc"
    one_deviation_rule: bool = False
    tune: bool = True


class Validate(_Part):
    test_share: float = Field(default=0.3, ge=0.1, le=0.5)
    folds: int | None = Field(default=None, ge=2, le=100)
    bootstraps: int = Field(default=2000, ge=100, le=100_000)


class Recipe(_Part):
    name: str = "recipe"
    ordinal: bool = False
    flag: tuple[str, ...] | None = None
    extract: Extract = Extract()
    sets: dict[str, Some[str]] = Field(
        default={"imaging": ("radiomics", "denoised", "measured")}, min_length=1
    )
    prepare: Prepare = Prepare()
    search: Search = Search()
    validation: Validate = Field(default=Validate(), alias="validate")

    def quickened(self) -> Recipe:
        """Enough of each list to show whether the tables are right and hold a signal."""
        search = self.search
        less = {
            "selectors": search.selectors[:3],
            "samplers": search.samplers[:2],
            "counts": search.counts[(len(search.counts) - 1) // 2 :][:1],
            "under_ratios": search.under_ratios[-1:],
            "over_ratios": search.over_ratios[-1:],
            "forest_rankings": min(search.forest_rankings, 10),
            "folds": min(search.folds, 3),
            "repeats": 1,
            "tune": False,
        }
        bootstraps = min(self.validation.bootstraps, 1000)
        return self.model_copy(
            update={
                "name": f"{self.name}, quick",
                "search": search.model_copy(update=less),
                "prepare": self.prepare.model_copy(update={"mice_rounds": 1}),
                "validation": self.validation.model_copy(update={"bootstraps": bootstraps}),
            }
        )


def recipe_file(name: str | os.PathLike[str]) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    path = shipped.get(str(name).lower().replace("_", "-").replace("co-rads", "corads"), Path(name))
    if not path.is_file():
        raise ValueError(f"There is no recipe {str(name)!r}. Give a file, or one of {', '.join(shipped)}.")
    return path


def load_recipe(source: str | os.PathLike[str] | Recipe) -> Recipe:
    """A shipped recipe by its name, or a TOML file. Raises ValueError, which names the key at fault."""
    if isinstance(source, Recipe):
        return source
    path = recipe_file(source)
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
        return Recipe.model_validate({"name": path.stem} | written, context=path.absolute().parent)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        cause = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        raise ValueError(f"{path}: {key}: {cause}.") from None
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as TOML: {error}") from None
