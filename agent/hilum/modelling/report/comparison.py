"""The section on all the models that were tried."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from hilum.modelling.candidates import Method, grouped
from hilum.modelling.metrics import Predictions, mean_area
from hilum.modelling.outcome import Outcome
from hilum.modelling.report import charts
from hilum.modelling.report.parts import Chart, P, Row, Section, Table
from hilum.modelling.report.performance import NAMES, named, roc_chart, roc_lines
from hilum.modelling.search import Search
from hilum.modelling.statistics import Auc, benjamini_hochberg, delong, paired_p
from hilum.modelling.validation import pooled

_BRIEF = ("auc", "average_precision", "sensitivity", "specificity", "accuracy", "f1")


def models_section(outcome: Outcome) -> Section | None:
    if (search := outcome.search) is None:
        return None
    plan = search.builder.recipe.search
    rivals = pooled([trial.rivals for trial in outcome.trials])
    ranked = [each for each in search.ranked if each.method in rivals]
    best = {
        group[0].method.classifier: group[0] for group in grouped(ranked, lambda each: each.method.classifier)
    }
    leading = {name: rivals[each.method] for name, each in best.items()}
    parts: list[Table | Chart] = []
    if outcome.leaders:
        parts += _compared(outcome, outcome.leaders, "sets", "Features", "each set of features")
    if len(leading) > 1:
        parts += _compared(outcome, leading, "classifiers", "Classifier", "each classifier")
    parts += _heat_maps(outcome, search, rivals)

    winner = _auc(outcome, outcome.predictions)
    aucs = [_auc(outcome, rivals[each.method]) for each in ranked]
    p = [paired_p(winner, auc) for auc in aucs]
    rows: list[Row] = [
        {
            "Model": str(each),
            "Folds": len(search.scores[each]),
            f"Cross-validated {NAMES[plan.metric]}": float(np.mean(search.scores[each])),
            "SD": float(np.std(search.scores[each], ddof=1)),
            "Test AUC": auc.estimate,
            "p": P(p_value),
            "q": P(q),
        }
        for each, auc, p_value, q in zip(ranked, aucs, p, benjamini_hochberg(p), strict=True)
    ]
    caption = "Every model, by its score in training. Intervals, and p against the winner, are DeLong's."
    parts.append(Table("models", caption, rows, on_page=12))
    left_out: list[Row] = [
        {"Model": name, "Cause": "The classes already have its ratios."} for name in search.idle_samplers
    ]
    left_out += [{"Model": ", ".join(method), "Cause": why} for method, why in search.failures.items()]
    parts.append(Table("models-left-out", "Models that could not be fitted.", left_out, on_page=8))
    text = (
        f"{len(search.tuned)} models were tuned by {NAMES[plan.metric]} in {len(search.folds)} folds of "
        "the training rows"
        + f", and the finalists compared in {plan.repeats} repeats"
        * (plan.repeats > 1)
        + f". The winner is {search.winner}. It was chosen before any test row was scored, so another may "
        "test better; picking that one now would flatter it."
    )
    return Section("All models", text, parts)


def _compared(
    outcome: Outcome, models: Mapping[str, Predictions], name: str, title: str, of: str
) -> Iterator[Table | Chart]:
    judged = {key: outcome.judge(each).overall for key, each in models.items()}
    brief: list[Row] = [{title: key} | named(each, *_BRIEF) for key, each in judged.items()]
    yield Table(name, f"The best model in training for {of}, on the test patients.", brief)
    yield Table(
        f"{name}-in-full", "", [{title: key} | named(each) for key, each in judged.items()], on_page=0
    )
    yield Chart(
        f"roc-by-{name}", f"ROC curves of the best model for {of}.", roc_chart(roc_lines(outcome, models))
    )
    aucs, pairs = {key: _auc(outcome, each) for key, each in models.items()}, list(combinations(models, 2))
    p = [paired_p(aucs[first], aucs[second]) for first, second in pairs]
    rows: list[Row] = [
        {
            "First": first,
            "Second": second,
            "AUC difference": aucs[first].value - aucs[second].value,
            "p": P(each),
            "q": P(q),
        }
        for (first, second), each, q in zip(pairs, p, benjamini_hochberg(p), strict=True)
    ]
    caption = "DeLong's test between them."
    yield Table(f"delong-{name}", caption, rows, on_page=6 * (len(rows) <= 6))
    if len(rows) > 6:
        matrix = np.full((len(aucs), len(aucs)), np.nan)
        matrix[np.triu_indices(len(aucs), 1)] = p
        yield Chart(
            f"delong-{name}",
            caption,
            charts.heat_map(matrix.T[1:, :-1], list(aucs)[1:], list(aucs)[:-1], "p", "{:.3f}"),
        )


def _heat_maps(outcome: Outcome, search: Search, rivals: Mapping[Method, Predictions]) -> Iterator[Chart]:
    """Selector, or sampler, by classifier."""
    plan, data = search.builder.recipe.search, outcome.data

    def row_of(method: Method) -> str:
        varying = [(method.selector, plan.selectors), (method.sampler, plan.samplers)]
        return " + ".join(name for name, choices in varying if len(choices) > 1) or method.features

    scores = {
        f"Cross-validated {NAMES[plan.metric]}": {
            method: float(np.mean(search.scores[each][: len(search.folds)]))
            for method, each in search.tuned.items()
        },
        "Test AUC": {
            method: mean_area(data.target, data.y[each.rows], each.probabilities)
            for method, each in rivals.items()
        },
    }
    by_set = len(plan.selectors) * len(plan.samplers) > 1
    for number, methods in enumerate(grouped(search.tuned, lambda each: by_set and each.features), 1):
        rows = list(dict.fromkeys(map(row_of, methods)))
        of = f", {methods[0].features} features" * (by_set and len(search.sets) > 1)
        for title, values in scores.items():
            cells = {(row_of(each), each.classifier): values.get(each, np.nan) for each in methods}
            matrix = np.array(
                [[cells.get((row, column), np.nan) for column in plan.classifiers] for row in rows]
            )
            svg = charts.heat_map(matrix, rows, plan.classifiers, title + of)
            yield Chart(f"heat-map-{number}-{title.split()[0].lower()}", f"{title} of each model{of}.", svg)
    folds = _fold_scores(search, plan.classifiers)
    caption = "Cross-validated scores of each classifier's best model, over the training folds."
    yield Chart("scores-by-classifier", caption, charts.box_plots({NAMES[plan.metric]: folds}))


def _fold_scores(search: Search, classifiers: Sequence[str]) -> dict[str, np.typing.NDArray[np.float64]]:
    best = {each.method.classifier: each for each in reversed(search.ranked)}
    return {name: np.array(search.scores[best[name]]) for name in classifiers if name in best}


def _auc(outcome: Outcome, predictions: Predictions) -> Auc:
    data, rows = outcome.data, predictions.rows
    return delong(
        data.target.truths(data.y[rows]), data.target.scores(predictions.probabilities), data.patients[rows]
    )
