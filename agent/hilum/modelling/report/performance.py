"""The sections on how well the winner does: across sites, and on the test patients."""

from collections.abc import Iterator, Mapping

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from hilum.bundles.steps import Matrix
from hilum.modelling.metrics import Estimate, Flags, Predictions, mean_area
from hilum.modelling.outcome import Outcome
from hilum.modelling.report import charts
from hilum.modelling.report.parts import Chart, Row, Section, Table
from hilum.modelling.shortcuts import QUESTIONS

NAMES = {
    "auc": "AUC",
    "average_precision": "AUPRC",
    "sensitivity": "Sensitivity (recall)",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "ppv": "PPV (precision)",
    "npv": "NPV",
    "f1": "F1",
    "mcc": "MCC",
    "g_mean": "G-mean of sensitivity and specificity",
    "g_mean_precision_recall": "G-mean of precision and recall",
    "brier": "Brier score",
}


def named(estimates: Mapping[str, Estimate], *keys: str) -> Row:
    return {NAMES[key]: estimates[key] for key in keys or NAMES}


def sites_section(outcome: Outcome) -> Section | None:
    rows: list[Row] = []
    data, parts = outcome.data, list[Table | Chart]()
    for site in outcome.sites:
        counts = np.bincount(data.y[site.rows], minlength=len(data.target.classes))
        start: Row = {"Test site": site.name, "Rows by class": " / ".join(map(str, counts))}
        versions = site.leaders if outcome.leaders and site.leaders else {"": site.predictions}
        for name, each in versions.items():
            figures = named(outcome.judge(each).overall, "auc", "sensitivity", "specificity") if each else {}
            remark = {"Model": site.remark if each is site.predictions else ""} if outcome.trials else {}
            rows.append(start | ({"Features": name} if name else {}) | figures | remark)
    if rows:
        parts.append(
            Table("sites", f"Each site as the test set. Classes: {' / '.join(data.target.classes)}.", rows)
        )
    if lines := roc_lines(
        outcome, {site.name: site.predictions for site in outcome.sites if site.predictions}
    ):
        parts.append(Chart("roc-by-site", "ROC curves by test site.", roc_chart(lines)))
    if outcome.shortcuts:
        asked: list[Row] = [
            {"Shortcut": QUESTIONS[key], "AUC": auc} for key, auc in outcome.shortcuts.items()
        ]
        caption = (
            "Cross-validated logistic regression on all rows, with DeLong intervals. 0.5 means no shortcut."
        )
        parts.append(Table("shortcuts", caption, asked))
    if not outcome.sites:
        return Section("Shortcuts", "What predicts the label without the lungs.", parts) if parts else None
    if not outcome.trials:
        return Section("By site", "The same model and thresholds at each site.", parts)
    text = "The whole search was repeated without each site, and its winner tested there. "
    return Section("Leave one site out", text + "This is the best guide to a new hospital.", parts)


def test_section(outcome: Outcome) -> Section:
    target, judged, predictions = outcome.data.target, outcome.test, outcome.predictions
    columns = dict(zip(target.endpoint_names, judged.endpoints, strict=True))
    if len(columns) > 1:
        columns = {"Mean": judged.overall} | columns
    rows: list[Row] = [
        {"Measure": name} | {title: each[key] for title, each in columns.items()}
        for key, name in NAMES.items()
    ]
    caption = f"With 95% intervals from {outcome.bootstraps:,} bootstrap draws of patients. "
    caption += "AUPRC is the area under the precision-recall curve, as average precision."
    if len(columns) > 1:
        caption += " Under Mean, the accuracy is that of the predicted class."
    confusion: list[Row] = [
        {"True class": name}
        | {f"Predicted {said}": int(n) for said, n in zip(target.classes, counts, strict=True)}
        for name, counts in zip(target.classes, outcome.confusion, strict=True)
    ]
    endpoints = dict(_endpoints(outcome, predictions))
    bins = int(np.clip(len(predictions.rows) // 30, 3, 10))
    precision = {name: precision_recall_curve(*each)[1::-1] for name, each in endpoints.items()}
    calibration = {
        name: calibration_curve(truth, score.clip(0, 1), n_bins=bins, strategy="quantile")[::-1]
        for name, (truth, score) in endpoints.items()
    }
    matrix = charts.heat_map(
        outcome.confusion.astype(np.float64),
        target.classes,
        target.classes,
        "",
        "{:.0f}",
        xlabel="Predicted",
        ylabel="True",
    )
    text = (
        f"{outcome.protocol} Calibration and thresholds (highest Youden index) come from the training rows. "
        f"All test rows are scored, including {outcome.abstentions} on which the node would abstain."
    )
    parts: list[Table | Chart] = [
        Table("performance", caption, rows),
        Chart(
            "roc", "ROC curve.", roc_chart({name: roc_curve(*each)[:2] for name, each in endpoints.items()})
        ),
        Chart(
            "precision-recall",
            "Precision-recall curve.",
            charts.curves(precision, "Recall", "Precision", diagonal=False, style="steps"),
        ),
        Chart(
            "calibration",
            f"Calibration, in {bins} groups of equal size.",
            charts.curves(calibration, "Predicted probability", "Observed share", style="points"),
        ),
        Chart(
            "confusion",
            "Confusion matrix" + ", by the median grade" * (target.kind == "ordinal") + ".",
            matrix,
        ),
        Table("confusion", "", confusion, on_page=0),
    ]
    return Section("Test patients", text, parts)


def roc_lines(outcome: Outcome, models: Mapping[str, Predictions]) -> dict[str, charts.Line]:
    """One line for each model: with several endpoints, the mean of their curves."""
    lines, grid = {}, np.linspace(0, 1, 501)
    for name, each in models.items():
        if found := [roc_curve(*pair)[:2] for _, pair in _endpoints(outcome, each)]:
            auc = mean_area(outcome.data.target, outcome.data.y[each.rows], each.probabilities)
            mean = np.r_[0, grid], np.r_[0, np.mean([np.interp(grid, *line) for line in found], axis=0)]
            lines[f"{name} (AUC {auc:.2f})"] = found[0] if len(found) == 1 else mean
    return lines


def roc_chart(lines: Mapping[str, charts.Line]) -> bytes:
    return charts.curves(lines, "1 − specificity", "Sensitivity")


def _endpoints(outcome: Outcome, predictions: Predictions) -> Iterator[tuple[str, tuple[Flags, Matrix]]]:
    """Those that have both answers among these rows."""
    target = outcome.data.target
    truths, scores = target.truths(outcome.data.y[predictions.rows]), target.scores(predictions.probabilities)
    for name, truth, score in zip(target.endpoint_names, truths.T, scores.T, strict=True):
        if truth.any() and not truth.all():
            yield name, (truth, score)
