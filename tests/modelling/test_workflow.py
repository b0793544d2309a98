import csv
import json
import re
import zipfile
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import hilum
from hilum import about
from hilum.bundles.explanation import shap_values
from hilum.bundles.steps import Step, run
from hilum.cli import app
from hilum.modelling import evaluate, load_bundle, load_recipe, train
from hilum.modelling.candidates import Builder
from hilum.modelling.freezing import freeze
from hilum.modelling.metrics import Predictions
from hilum.modelling.statistics import delong
from hilum.modelling.training_data import load_training_data
from hilum.modelling.validation import Validation
from tests.modelling.tables import arrays, cohort, recipe, searched

HOSTILE = "=<script>$\\x$"
RECIPE = """
[sets]
clinical = ["clinical"]
both = ["clinical", "radiomics"]
[search]
selectors = ["anova"]
classifiers = ["logistic", "lda"]
counts = [4]
"""


def hospital(seed):
    table, random = cohort(120, classes=3, seed=seed), np.random.default_rng(seed)
    y = table["sick"]
    return table | {
        HOSTILE: np.where(random.random(120) < 0.1 + 0.3 * y, np.nan, random.normal(size=120) + y),
        "place": np.where(random.random(120) < 0.2 + 0.3 * y, "<b>North", "South"),
        "reader_1": y,
        "reader_1_confidence": random.integers(0, 3, 120),
        "reader_2": np.where(np.arange(120) < 30, 0, y),
        "automatic_original_glcm_F0": table["original_glcm_F0"],
    }


def save(table, path):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
    return str(path)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "mine.toml").write_text(RECIPE)
    options = (
        f"--label sick --order 0,1,2 --site place --quick -j 1 --recipe {folder}/mine.toml --out {folder}"
    )
    result = CliRunner().invoke(app, ["train", save(hospital(0), folder / "t.csv"), *options.split()])
    assert result.exit_code == 0, result.output
    assert about.NOTICE in result.stdout
    return folder


def test_metrics_follow_from_the_predictions(trained):
    metrics, answers = json.loads((trained / "metrics.json").read_text()), rows(trained / "predictions.csv")
    y = np.array([int(row["label"]) for row in answers])
    p = np.array([[float(row[f"probability {each}"]) for each in range(3)] for row in answers])
    aucs, test = [roc_auc_score(y >= grade, p[:, grade:].sum(axis=1)) for grade in (1, 2)], metrics["test"]
    assert [each["auc"] for each in test["endpoints"].values()] == pytest.approx(aucs, abs=1e-6)
    assert 0.5 < test["auc_low"] < test["auc"] == pytest.approx(np.mean(aucs), abs=1e-6)
    assert test["auc"] <= test["auc_high"]
    assert (test["n"], np.sum(test["confusion"]), list(metrics["sites"])) == (36, 36, ["<b>North", "South"])
    assert metrics["sets"]["both"]["auc"] > metrics["sets"]["clinical"]["auc"]
    assert (
        min(metrics["shortcuts"][f"{name}_label"] for name in ("site_predicts", "missing_values_predict"))
        > 0.6
    )


def test_the_report_leads_with_sites_stands_alone_and_keeps_text_as_text(trained):
    page = (trained / "report.html").read_text()
    assert re.findall(r"<h2[^>]*>(.*?)</h2>", page)[:2] == ["Leave one site out", "Test patients"]
    assert not re.search(r'<script|<b>North|(src|href)="(?!data:|#)', page)
    assert "&lt;script&gt;" in page
    files = {path.relative_to(trained).as_posix() for path in trained.glob("*/*")}
    assert files == set(re.findall(r'data-file="(.*?)"', page))
    figures = (
        "roc precision-recall calibration confusion heat-map-1-test shap shap-class-3 box-plots correlations"
    )
    assert {f"figures/{name}.svg" for name in (*figures.split(), "clustered-heat-map")} < files
    for path in trained.glob("figures/*"):
        assert about.NOTICE in "".join(ElementTree.parse(path).getroot().itertext())
    assert f"'{HOSTILE}" in [row["Feature"] for row in rows(trained / "tables/univariate.csv")]
    assert float(rows(trained / "tables/icc.csv")[0]["ICC"]) == pytest.approx(1)
    assert 0.7 < float(rows(trained / "tables/readers.csv")[0]["Kappa"]) < 0.85


def test_evaluation_repeats_the_test_and_leaves_training_patients_out(trained, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/stale.svg").touch()
    (tmp_path / "report.html").write_text('<figure data-file="figures/stale.svg">')
    arguments = [trained / "model.hilum", trained / "t.csv", "--site", "place", "--out", tmp_path]
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)])
    assert "84 rows that are of patients that the model was trained on" in result.stdout
    again, first = (json.loads((each / "metrics.json").read_text()) for each in (tmp_path, trained))
    assert again["test"] == first["test"]
    assert not (tmp_path / "figures/stale.svg").exists()
    q = [
        {(row["Feature"], row["Endpoint"], row["q"]) for row in rows(each / "tables/univariate.csv")}
        for each in (tmp_path, trained)
    ]
    assert q[0] < q[1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sick": [0, 7] * 60}, "but not 7"),
        ({"sick": [1] * 120}, "only one class"),
        ({"original_glcm_F0": None}, "F0"),
    ],
)
def test_evaluation_refuses_what_it_cannot_score(trained, tmp_path, changes, cause):
    table = {name: values for name, values in (hospital(1) | changes).items() if values is not None}
    with pytest.raises(ValueError, match=cause):
        evaluate(trained / "model.hilum", table, out=tmp_path)


def test_a_bundle_from_another_pipeline_says_so_and_is_not_served(trained):
    assert "another pipeline" in load_bundle(trained / "model.hilum").card
    with pytest.raises(ValueError, match="another pipeline"):
        hilum.load_model(trained / "model.hilum")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "newer release"),
        ('"softmax"', '"os.system"', "not a whole model bundle"),
        ('"linear"', '"relu"', "not a whole model bundle"),
        ('"inputs"', '"input"', "damaged: inputs"),
    ],
)
def test_a_changed_bundle_is_refused(trained, tmp_path, old, new, cause):
    with (
        zipfile.ZipFile(trained / "model.hilum") as source,
        zipfile.ZipFile(tmp_path / "m.hilum", "w") as copy,
    ):
        assert source.namelist() == ["bundle.json", "arrays.safetensors", "card.md"]
        for name in source.namelist():
            copy.writestr(
                name,
                source.read(name).replace(old.encode(), new.encode())
                if "json" in name
                else source.read(name),
            )
    with pytest.raises(ValueError, match=cause):
        load_bundle(tmp_path / "m.hilum")


def test_trees_from_a_damaged_file_neither_loop_nor_read_past_their_arrays():
    def trees(nodes):
        return run([Step.of("trees", roots=0, nodes=nodes, limits=[0.0], leaves=[[1.0]])], np.zeros((1, 1)))

    assert trees([[0, 0, 0]]).tolist() == [[1]]
    with pytest.raises(IndexError):
        trees([[0, 9, 9]])


def test_a_bundle_of_the_first_format_gives_the_probabilities_that_it_always_gave():
    """Never make these files again: they stand for what users have stored."""
    stored = Path(__file__).with_name("format_1")
    expected = json.loads((stored / "probabilities.json").read_text())
    assert len(expected) == len(list(stored.glob("*.hilum")))
    for name, probabilities in expected.items():
        model = load_bundle(stored / name).model
        middle = dict(zip(model.features, model.ranges.mean(axis=0), strict=True))
        row = [np.nan if each == model.features[-1] else middle.get(each, np.nan) for each in model.inputs]
        assert model.probabilities(np.array([row]))[0] == pytest.approx(probabilities, abs=1e-9)


def trials_of(table, plan, label="sick"):
    data, features = load_training_data([table], plan, label=label)
    return data, Validation(data, features.sets, Builder(plan, 0), 1, None).trials()


def test_nothing_in_the_test_rows_reaches_the_model():
    plan = recipe(
        {"impute": "mice", "max_correlation": 0.9, "anova_p": 0.5},
        selectors=["relief", "pca"],
        samplers=["none", "smote"],
        classifiers=["logistic", "naive_bayes"],
    )
    table = cohort(missing=0.1, signal=0.7)
    _, (first,) = trials_of(table, plan)
    tested = np.isin(np.arange(90), first.split.test)
    other = {name: np.where(tested, -50 * values, values) for name, values in table.items() if "glcm" in name}
    _, (second,) = trials_of(table | other, plan)
    assert first.search.scores == second.search.scores
    for name in ("features", "preparation", "steps", "thresholds", "ranges", "background"):
        np.testing.assert_equal(getattr(first.model, name), getattr(second.model, name))


def test_a_table_without_signal_scores_chance_by_nested_folds(shared):
    plan = load_recipe("covid-vs-cap").quickened()
    plan = plan.model_copy(
        update={"search": plan.search.model_copy(update={"classifiers": ("logistic", "svm")})}
    )
    data, trials = trials_of(shared / "tables/radmlbench/Ahn2021.csv.gz", plan, "target")
    pooled = Predictions.pooled([trial.predictions for trial in trials])
    assert sorted(pooled.rows) == list(range(114))
    assert delong(data.y[pooled.rows] == 1, pooled.probabilities[:, 1]).estimate.low < 0.5


def test_a_recipe_with_folds_saves_the_model_of_all_patients(tmp_path):
    metrics = train(cohort(30), label="sick", recipe=recipe(validate={"folds": 2}), out=tmp_path, jobs=1)
    facts = load_bundle(tmp_path / "model.hilum").about
    assert (metrics["test"]["n"], facts.patients, facts.flagged) == (30, 30, ("1",))


def test_shap_values_are_near_the_exact_ones_and_add_up():
    x, y = arrays(columns=4)
    model = freeze(searched(recipe(classifiers=["svm"]), x, y), list("abcd"))
    case, exact = model.prepare(x)[2], np.zeros(4)
    for order in map(np.array, permutations(range(4))):
        for start in model.background:
            path = np.where(order < np.arange(5)[:, None], case, start)
            exact += np.diff(run(model.steps, path)[:, 1])[order] / 24 / len(model.background)
    assert shap_values(model, case)[:, 1] == pytest.approx(exact, abs=0.02)

    x, y = arrays(300, 60)
    model = freeze(searched(recipe(), x, y), list(map(str, range(60))))
    shap = shap_values(model, model.prepare(x)[2])[:, 1]
    assert shap.sum() == pytest.approx(
        model.probabilities(x)[2, 1] - run(model.steps, model.background)[:, 1].mean()
    )


@pytest.mark.parametrize("form", ["{:.4f}", "{:.6g}"])
def test_training_rows_are_known_again_after_rounding_and_new_ones_are_not(form):
    x, y = arrays(300)
    model = freeze(searched(recipe(), x, y), list("abcdefgh"))
    assert model.was_trained_on(np.vectorize(lambda value: float(form.format(value)))(x)).mean() > 0.99
    assert model.was_trained_on(arrays(300, seed=1)[0]).mean() < 0.01


def test_a_model_abstains_far_from_its_training_data_and_seldom_near_it():
    x, y = arrays(200)
    model = freeze(searched(recipe(), x, y), list("abcdefgh"))
    new = arrays(200, seed=1)[0]
    assert not any(model.objections(new))
    new[0, 3], new[1, :5], new[2] = new[0, 3] + 1000, np.nan, x.max(axis=0) + np.ptp(x, axis=0) / 2
    far, missing, shifted = model.objections(new[:3])
    assert "in 1 of 8 features. d is" in far
    assert (missing, "8 of 8" in shifted) == ("5 of its 8 features are missing.", True)
