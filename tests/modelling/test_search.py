from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openTSNE import initialization
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from hilum.bundles.steps import run
from hilum.modelling import AnovaFilter, CorrelationFilter, Projection, RecipeClassifier, load_recipe, splits
from hilum.modelling import recipe as recipes
from hilum.modelling.candidates import Builder, quietly
from hilum.modelling.freezing import freeze
from hilum.modelling.rankings import rankings
from hilum.modelling.samplers import build_sampler, ratios
from hilum.modelling.search import Search
from tests.modelling.tables import arrays, recipe, searched, target

SELECTORS, SAMPLERS, CLASSIFIERS = (
    get_args(each.__value__) for each in (recipes.Selector, recipes.Sampler, recipes.Classifier)
)
SMALL = {name: {"n_estimators": [8]} for name in ("forest", "adaboost", "xgboost", "lightgbm")}


def assert_frozen_alike(plan, classes, missing=0.1):
    x, y = arrays(classes=classes, missing=missing)
    x[:, -1], x[:, -2] = np.nan, 7
    search, names = searched(plan, x, y), [f"x{place}" for place in range(x.shape[1])]
    model, new = freeze(search, names), arrays(classes=classes, seed=1, missing=0.2)[0]
    with quietly():
        expected = run(search.calibration(search.winner)[0], search.pipeline.predict_proba(new))
    found = model.probabilities(new[:, [names.index(name) for name in model.inputs]])
    np.testing.assert_allclose(found, expected, atol=2e-5)
    return model


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_bundle_gives_its_classifiers_probabilities(name, classes):
    assert_frozen_alike(recipe(classifiers=[name], grids=SMALL, samplers=["smote"]), classes)


@pytest.mark.parametrize("name", SELECTORS)
def test_a_bundle_gives_its_selectors_features(name):
    model = assert_frozen_alike(recipe(selectors=[name]), 3)
    assert len(model.inputs) == (3 if name in rankings(0, 1) else 6)


def test_a_bundle_imputes_as_mice_did():
    model = assert_frozen_alike(recipe({"impute": "mice", "anova_p": 0.001}), 2)
    assert (model.features, len(model.inputs)) == (("x0", "x1"), 8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", rankings(0, 10))
def test_every_ranking_finds_the_signal(name, classes):
    x, y = arrays(150, 20, classes)
    with quietly():
        assert set(np.argsort(-rankings(0, 10)[name]((x - x.mean(axis=0)) / x.std(axis=0), y))[:2]) == {0, 1}


def test_relief_finds_features_that_matter_only_together():
    x = np.random.default_rng(0).uniform(-1, 1, (200, 6))
    assert set(np.argsort(-rankings(0, 1)["relief"](x, (x[:, 2] * x[:, 4] > 0) * 1))[:2]) == {2, 4}


def test_tsne_places_a_new_patient_as_opentsne_starts_to():
    x, new = (np.random.default_rng(seed).normal(size=(40, 5)) for seed in (0, 1))
    inner = Projection("tsne").fit(x).projector_
    nearest = np.linalg.norm(new[:, None] - x, axis=2).argsort(axis=1)[:, :10]
    np.testing.assert_allclose(inner.transform(new), initialization.median(inner.places, nearest))


def test_sharing_steps_gives_the_scores_of_plain_pipelines():
    x, y = arrays(signal=0.7, missing=0.1)
    plan = recipe(
        selectors=["relief", "pca"], counts=[2, 4], samplers=["none", "smote"], classifiers=["lda"], tune=True
    )
    search = searched(plan, x, y)
    assert len(search.scores) == 2 * (2 * 3 + 1)
    for candidate, scores in search.scores.items():
        plain = cross_val_score(
            search.builder.pipeline(candidate, y), x, y, cv=search.folds, scoring="roc_auc"
        )
        assert scores == pytest.approx(plain)


def test_all_sixteen_samplers_run_and_finalists_get_every_repeat():
    x, y = arrays(120, signal=0.8)
    search = searched(recipe(samplers=SAMPLERS, repeats=3, metric="average_precision"), x, y)
    assert len(SAMPLERS) == 17
    assert {method.sampler for method in search.tuned} == set(SAMPLERS)
    assert [len(search.scores[each]) for each in search.ranked] == [6, 6] + [2] * 15


def test_ratios_mean_the_smallest_class_over_the_largest():
    x, y = np.random.default_rng(0).normal(size=(100, 2)), (np.arange(100) < 20) * 1
    assert np.bincount(build_sampler("random_under", 0.5, y, 0).fit_resample(x, y)[1]).tolist() == [40, 20]
    assert np.bincount(build_sampler("smote", 0.5, y, 0).fit_resample(x, y)[1]).tolist() == [80, 40]
    assert ratios("smote", recipe(over_ratios=[0.1, 0.8]).search, y) == [0.8]


def test_the_one_deviation_rule_prefers_the_simpler_setting():
    x, y = arrays(300, 3, signal=0.8)
    x[:, 2] += 0.35 * x[:, 2].std() * y
    options = {"selectors": ["anova"], "counts": [2, 3], "folds": 5}
    free, ruled = (searched(recipe(**options, one_deviation_rule=rule), x, y) for rule in (False, True))
    best = free.scores[free.winner]
    assert ruled.winner.k == 2 < free.winner.k
    assert np.mean(ruled.scores[ruled.winner]) >= np.mean(best) - np.std(best, ddof=1) / 5**0.5


def test_a_grid_may_say_none_and_use_a_librarys_own_words():
    assert_frozen_alike(recipe(classifiers=["tree"], grids={"tree": {"max_depth": ["none"]}}), 2)
    assert_frozen_alike(recipe(classifiers=["svm"], grids={"svm": {"gamma": ["scale"]}}), 2)


def test_a_set_that_is_constant_in_training_stops_no_other():
    x, y = arrays()
    x[:, 7] = np.nan
    sets = {"lab": np.array([7]), "all": np.arange(8)}
    search = Search(Builder(recipe(), 0), x, y, np.arange(90), target(), sets, jobs=1)
    assert (search.winner.method.features, len(search.failures)) == ("all", 1)


def test_a_model_that_fails_is_listed_and_the_others_go_on():
    search = searched(recipe(classifiers=["knn", "lda"], grids={"knn": {"n_neighbors": [500]}}), *arrays())
    assert search.winner.method.classifier == "lda"
    assert "n_neighbors" in next(iter(search.failures.values()))


@settings(max_examples=30)
@given(st.integers(0, 1000))
def test_no_patient_is_on_both_sides_of_any_split(seed):
    random = np.random.default_rng(seed)
    patients, sites = random.integers(0, 60, 150), random.choice(["a", "b", "c"], 150)
    y = np.where(random.random(150) < 0.05, 0, patients % 3)
    folds = splits.folds(y, patients, 5, 2, seed)
    for train, test in (splits.hold_out(y, patients, 0.3, seed), *folds):
        assert (set(y[train]), set(y[test]), len(train) + len(test)) == ({0, 1, 2}, {0, 1, 2}, 150)
        assert not set(patients[train]) & set(patients[test])
    assert sorted(np.concatenate([test for _, test in folds[:5]])) == list(range(150))
    assert not any(
        set(patients[train]) & set(patients[test]) for _, (train, test) in splits.by_site(sites, patients)
    )


def test_the_correlation_filter_across_blocks():
    x = np.random.default_rng(0).normal(size=(200, 600))
    x[:, 550], x[:, 3], x[:, 9] = -2 * x[:, 7], 1, x[:, 8] + 0.01 * x[:, 9]
    assert np.flatnonzero(~CorrelationFilter(0.95).fit(x).get_support()).tolist() == [3, 9, 550]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [CorrelationFilter(), AnovaFilter(), Projection(), RecipeClassifier(recipe())]
)
def test_estimators_keep_scikit_learns_contract(estimator):
    reasons = {"check_classifiers_train": "predict uses the tuned threshold, not the likelier class"}
    check_estimator(estimator, expected_failed_checks=reasons)


def test_ordinal_grades_in_words_keep_their_order():
    x, y = arrays(160, classes=3, signal=3)
    words, order = np.array(["none", "mild", "bad"])[y], ["none", "mild", "bad"]
    fitted = clone(RecipeClassifier(recipe(), order=order)).fit(x, words)
    assert fitted.score(x, words) > 0.9
    assert np.mean(fitted.classes_[fitted.predict_proba(x).argmax(axis=1)] == words) > 0.9


def test_the_shipped_recipes_have_the_studies_models():
    sizes = {}
    for name in ("diagnosis", "covid-vs-cap", "corads", "severity"):
        plan = load_recipe(name)
        samplers = set(plan.search.samplers) - {"none"}
        sizes[name] = len(plan.search.selectors), len(samplers), len(plan.search.classifiers)
        assert plan.extract.resolve().regions
    assert sizes == {
        "diagnosis": (12, 0, 8),
        "covid-vs-cap": (4, 0, 4),
        "corads": (1, 1, 3),
        "severity": (1, 16, 8),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[search]\nclassifers = []", "search.classifers: there is no such key"),
        ('[search]\nclassifiers = ["rf"]', "search.classifiers: Input should be 'logistic'"),
        ("[search", "cannot be read as TOML"),
        ('[search]\nclassifiers = ["mlp"]\ngrids.mlp.activation = ["tanh"]', "'activation', which is not"),
        ("[search]\ngrids.logistic.C = [-1]", "cannot have C = -1"),
        ('[extract]\nradiomics = "covid"', "no preset 'covid'"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(tmp_path, text, cause):
    def use():
        plan = load_recipe(tmp_path / "mine.toml")
        plan.extract.resolve()
        searched(plan, *arrays())

    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        use()
