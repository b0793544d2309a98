"""Each figure beside an independent library or a published worked example."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from MLstatkit import Delong_test
from scipy import stats
from sklearn import metrics
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats import inter_rater, multitest

from hilum.agreement import fleiss_kappa, icc
from hilum.bundles.steps import run
from hilum.modelling import statistics
from hilum.modelling.calibration import calibrate
from hilum.modelling.metrics import Predictions, areas, performance
from tests.modelling.tables import target


def scored(seed, rows=80):
    random = np.random.default_rng(seed)
    truth = np.arange(rows) % 3 == 0
    return truth, *(stats.norm.cdf(random.normal(size=(2, rows)) + truth - 0.5).round(1))


def judged(truth, score, patients=None, draws=2000):
    rows = np.arange(len(truth))
    answers = Predictions.of(target(), rows, np.c_[1 - score, score], np.array([0.55]))
    return performance(
        target(), truth.astype(int), rows if patients is None else patients, answers, draws, 0
    ).overall


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_delong_agrees_with_mlstatkit(seed):
    truth, first, second = scored(seed)
    _, p, interval, _ = Delong_test(truth.astype(int), first, second, return_ci=True, return_auc=False)
    ours = statistics.delong(truth, first)
    assert statistics.paired_p(ours, statistics.delong(truth, second)) == pytest.approx(p)
    assert ours.estimate == pytest.approx((metrics.roc_auc_score(truth, first), *interval))


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_weighted_areas_agree_with_scikit_learn(seed):
    truth, score, _ = scored(seed)
    weights = np.random.default_rng(seed).integers(0, 3, len(truth))
    found = areas(truth, score, weights[None].astype(float))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, score, sample_weight=weights))
    expected = metrics.average_precision_score(truth, score, sample_weight=weights)
    assert found["average_precision"] == pytest.approx(expected)


def test_figures_agree_with_scikit_learn_and_intervals_with_scipy():
    truth, score, _ = scored(1, 300)
    found, call = judged(truth, score, draws=4000), score >= 0.55
    recall, specificity = metrics.recall_score(truth, call), metrics.recall_score(~truth, ~call)
    expected = {
        "sensitivity": recall,
        "specificity": specificity,
        "accuracy": metrics.accuracy_score(truth, call),
        "ppv": metrics.precision_score(truth, call),
        "npv": metrics.precision_score(~truth, ~call),
        "f1": metrics.f1_score(truth, call),
        "mcc": metrics.matthews_corrcoef(truth, call),
        "g_mean": (recall * specificity) ** 0.5,
        "g_mean_precision_recall": (recall * metrics.precision_score(truth, call)) ** 0.5,
        "brier": metrics.brier_score_loss(truth, score),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)

    def auc(positives, negatives, axis):
        return stats.mannwhitneyu(positives, negatives, axis=axis).statistic / (100 * 200)

    theirs = stats.bootstrap((score[truth], score[~truth]), auc, n_resamples=4000, method="percentile", rng=1)
    assert found["auc"][1:] == pytest.approx(theirs.confidence_interval, abs=0.005)


def test_more_scans_of_the_same_patients_do_not_narrow_an_interval():
    truth, score, _ = scored(2)
    thrice = np.tile(np.arange(len(truth)), 3)
    assert judged(truth[thrice], score[thrice], thrice)["auc"] == pytest.approx(judged(truth, score)["auc"])
    once = statistics.delong(truth, score).variance
    assert statistics.delong(truth[thrice], score[thrice], thrice).variance == pytest.approx(once, rel=0.05)


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    truth = np.arange(12) < 4
    exact = stats.binomtest(4, 4).proportion_ci()
    assert judged(truth, truth * 1.0)["sensitivity"] == pytest.approx((1, *exact))
    assert judged(truth, truth * 1.0)["auc"].low < 0.5


def test_benjamini_hochberg_agrees_with_statsmodels_and_passes_over_undefined_tests():
    p = (np.random.default_rng(0).random(50) ** 3).tolist()
    *q, undefined = statistics.benjamini_hochberg([*p, np.nan])
    assert q == pytest.approx(multitest.multipletests(p, method="fdr_bh")[1])
    assert np.isnan(undefined)


def test_univariate_logistic_regression_agrees_with_statsmodels():
    truth, score, _ = scored(3)
    expected = (
        GLM(truth * 1.0, np.ones((len(truth), 1)), Binomial()).fit().score_test(exog_extra=-score[:, None])
    )
    assert statistics.logistic_slope(-score, truth) == pytest.approx((-1, float(np.ravel(expected[1])[0])))


def test_icc_gives_the_value_of_shrout_and_fleiss():
    """Psychological Bulletin 1979;86:420: four judges rate six targets, and ICC(2,1) is 0.29."""
    judges = [9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]
    assert icc(*judges) == pytest.approx(0.29, abs=0.005)


@given(st.integers(0, 1000), st.integers(2, 7))
def test_fleiss_kappa_agrees_with_statsmodels(seed, readers):
    counts = np.random.default_rng(seed).multinomial(readers, [0.5, 0.3, 0.2], 25)
    assert fleiss_kappa(counts) == pytest.approx(inter_rater.fleiss_kappa(counts))


def test_a_cohort_table_takes_the_test_that_fits():
    bell = stats.norm.ppf(np.linspace(0.02, 0.98, 40))
    welch = stats.ttest_ind(bell, 2 * bell + 1, equal_var=False).pvalue
    assert statistics.compare_numbers([bell, 2 * bell + 1]) == (True, "Welch t", pytest.approx(welch))
    assert statistics.compare_numbers([bell, np.exp(2 * bell)])[:2] == (False, "Mann-Whitney")
    assert statistics.compare_counts(np.array([[30, 10], [10, 30]]))[0] == "chi-square"
    assert statistics.compare_counts(np.array([[3, 1], [1, 3]])) == ("Fisher", pytest.approx(34 / 70))


def test_calibration_undoes_overconfidence_and_never_reverses():
    random = np.random.default_rng(0)
    true = random.uniform(0.15, 0.85, 4000)
    y, bold = (random.random(4000) < true).astype(int), np.c_[(1 - true) ** 2, true**2 / 3]
    bold /= bold.sum(axis=1, keepdims=True)
    steps, (threshold,) = calibrate(target(), y, bold)
    assert run(steps, bold)[:, 1] == pytest.approx(true, abs=0.04)
    assert threshold == pytest.approx(0.5, abs=0.08)
    against = run(calibrate(target(), 1 - y, bold)[0], bold)[:, 1]
    assert np.corrcoef(against, true)[0, 1] > 0.9


def test_the_operating_points_of_five_grades():
    grades = target(5, "ordinal")
    assert grades.truths(np.array([2])).tolist() == [[True, True, False, False]]
    probabilities = np.array([[0.1, 0.2, 0.3, 0.3, 0.1]])
    assert grades.scores(probabilities)[0] == pytest.approx([0.9, 0.7, 0.4, 0.1])
    assert grades.decide(probabilities, np.array([0.5, 0.5, 0.3, 0.02])).tolist() == [2]
