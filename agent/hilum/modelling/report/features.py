"""The sections on features: what the model relies on, and what each shows alone."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from hilum.bundles.explanation import shap_values
from hilum.modelling.outcome import Outcome
from hilum.modelling.report import charts
from hilum.modelling.report.parts import Chart, P, Row, Section, Table
from hilum.modelling.statistics import difference_p

TOP, MAPPED, BOXED = 20, 30, 6
EXPLAINED_PATIENTS, MAPPED_PATIENTS = 60, 400


def shap_section(outcome: Outcome) -> Section:
    data, model, classes = outcome.data, outcome.model, outcome.model.target.titles
    rows = np.random.default_rng(outcome.seed).permutation(outcome.predictions.rows)[:EXPLAINED_PATIENTS]
    prepared = model.prepare(data.values(model.inputs)[rows])
    shown = range(len(classes))[len(classes) == 2 :]  # of two classes, one mirrors the other
    shap = np.array([shap_values(model, each) for each in prepared])[..., shown]
    sizes, ranks = np.abs(shap).mean(axis=0), (rankdata(prepared, axis=0) - 0.5) / len(rows)
    order = np.argsort(-sizes.sum(axis=1), kind="stable")
    names, titles = np.array(model.features), [classes[each] for each in shown]
    label = "Mean |SHAP value|, in probability"
    bars = charts.stacked_bars(sizes[order[:TOP]], names[order[:TOP]].tolist(), titles, label)
    parts: list[Table | Chart] = [
        Chart("shap", "The features that move the probability most.", bars, wide=True)
    ]
    for place, title in enumerate(titles):
        top = np.argsort(-sizes[:, place], kind="stable")[:TOP]
        svg = charts.swarm(shap[:, top, place], ranks[:, top], names[top].tolist(), f"SHAP value for {title}")
        parts.append(
            Chart(
                f"shap-class-{shown[place] + 1}", f"Each patient's SHAP values for {title}.", svg, wide=True
            )
        )
    table: list[Row] = [
        {"Feature": str(names[each])}
        | dict(zip((f"Mean |SHAP| for {title}" for title in titles), sizes[each].tolist(), strict=True))
        for each in order
    ]
    text = f"Estimated SHAP values of the model's {len(names)} features, in {len(rows)} test patients."
    return Section("What the model relies on", text, [*parts, Table("shap", "", table, on_page=0)])


def features_section(outcome: Outcome) -> Section:
    data, rows = outcome.data, list(_univariate(outcome))
    rows.sort(key=lambda row: np.nan_to_num(row["p"], nan=2))  # type: ignore[call-overload]
    best = [name for name in dict.fromkeys(str(row["Feature"]) for row in rows) if data.varies(name)][:MAPPED]
    caption = (
        "Logistic regression on each feature: p of its score test in training, Benjamini-Hochberg q, and "
        "DeLong's p for the training AUC against the test AUC."
    )
    parts: list[Table | Chart] = [Table("univariate", caption, rows, on_page=TOP)]
    if best:
        values = data.values(best)
        panels = {
            name: {
                title: column[(data.y == each) & ~np.isnan(column)]
                for each, title in enumerate(data.target.titles)
            }
            for name, column in zip(best[:BOXED], values.T, strict=False)
        }
        parts.append(
            Chart("box-plots", "The best single features, by class.", charts.box_plots(panels), wide=True)
        )
    if len(best) > 1:
        scaled = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
        some = np.random.default_rng(outcome.seed).permutation(len(scaled))[:MAPPED_PATIENTS]
        clusters = charts.clustered(scaled[some], best, data.y[some], data.target.titles)
        parts += [
            Chart(
                "clustered-heat-map",
                f"The {len(best)} best single features in {len(some)} patients.",
                clusters,
                True,
            ),
            Chart(
                "correlations",
                "Correlation matrix of the same features.",
                charts.correlations(scaled, best),
                True,
            ),
        ]
    text = "These describe the data, and had no part in choosing the model."
    return Section(
        "Each feature alone",
        text + " Training and test are those of the first fold." * (len(outcome.trials) > 1),
        parts,
    )


def _univariate(outcome: Outcome) -> Iterator[Row]:
    endpoints = outcome.data.target.endpoint_names
    for place, endpoint in enumerate(endpoints):
        for name in outcome.training:
            train, test = outcome.training[name][place], outcome.testing[name][place]
            yield {
                "Feature": name,
                **({"Endpoint": endpoint} if len(endpoints) > 1 else {}),
                "Positive when": "high" if train.sign > 0 else "low",
                "Training AUC": 0.5 + train.sign * (train.auc - 0.5),
                "p": P(train.p),
                "q": P(train.q),
                "Test AUC": 0.5 + train.sign * (test.auc - 0.5),
                "DeLong p": P(difference_p(train.auc - test.auc, train.variance + test.variance)),
            }
