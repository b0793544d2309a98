"""The sections on the patients, and on agreement between readers and between masks."""

from collections.abc import Callable, Iterator

import numpy as np

from hilum.agreement import fleiss_kappa, icc
from hilum.analysis.extraction import AUTOMATIC
from hilum.bundles.steps import Index, Matrix
from hilum.modelling.columns import CLINICAL, kind_of
from hilum.modelling.dataset import Dataset
from hilum.modelling.labels import keyer
from hilum.modelling.metrics import Estimate
from hilum.modelling.outcome import Outcome
from hilum.modelling.report.parts import P, Row, Section, Table
from hilum.modelling.statistics import compare_counts, compare_numbers

MAX_VARIABLES = 300
MIN_RATED = 3
DRAWS = 1000


def cohort_section(outcome: Outcome) -> Section:
    data = outcome.data
    titles = data.target.titles
    counts = np.bincount(data.y, minlength=len(titles))
    rows: list[Row] = [
        {"Variable": "Rows"}
        | dict(zip(titles, counts.tolist(), strict=True))
        | {"Missing": None, "Test": "", "p": None}
    ]
    if len(outcome.trials) == 1:
        rows += _counts(data, titles, {"In the test set": np.isin(np.arange(len(data.y)), outcome.apart)})
    if data.sites is not None:
        rows += _counts(data, titles, {f"Site {site}": data.sites == site for site in np.unique(data.sites)})
    described = [name for name in (*data.names, *outcome.unused) if _describes_patients(name, outcome)]
    for name in described[:MAX_VARIABLES]:
        rows += _variable(data, titles, name)
    caption = (
        "Mean ± SD where Shapiro-Wilk finds every class normal, else median (quartiles); or count (share)."
    )
    text = f"{len(data.y)} rows of {len(set(data.patients))} patients."
    return Section("Cohort", text, [Table("cohort", caption, rows, on_page=24)])


def _describes_patients(name: str, outcome: Outcome) -> bool:
    return kind_of(name) in (CLINICAL, "measured") and "recipe" in outcome.unused.get(name, "recipe")


def _variable(data: Dataset, titles: list[str], name: str) -> Iterator[Row]:
    values = data.values([name])[:, 0]
    known = ~np.isnan(values)
    distinct = np.unique(values[known])
    if len(distinct) == 2:
        yield from _counts(data, titles, {f"{name} = {distinct[1]:g}": values == distinct[1]}, known)
        return
    groups = [values[known & (data.y == each)] for each in range(len(titles))]
    normal, test, p = compare_numbers(groups)

    def summary(group: Matrix) -> str:
        if normal:
            return f"{group.mean():.4g} ± {group.std(ddof=1):.3g}"
        return "{:.4g} ({:.4g} to {:.4g})".format(*np.percentile(group, [50, 25, 75])) if len(group) else ""

    cells = dict(zip(titles, map(summary, groups), strict=True))
    yield {"Variable": name, **cells, "Missing": int((~known).sum()), "Test": test, "p": P(p)}


def _counts(
    data: Dataset,
    titles: list[str],
    levels: dict[str, np.typing.NDArray[np.bool_]],
    known: np.typing.NDArray[np.bool_] | None = None,
) -> Iterator[Row]:
    totals = np.bincount(data.y if known is None else data.y[known], minlength=len(titles))
    table = np.array([np.bincount(data.y[rows], minlength=len(titles)) for rows in levels.values()])
    test, p = compare_counts(np.vstack([table, totals - table.sum(axis=0)]))
    for place, (name, counts) in enumerate(zip(levels, table, strict=True)):
        cells = {
            title: f"{n} ({n / max(total, 1):.0%})"
            for title, n, total in zip(titles, counts, totals, strict=True)
        }
        tested = {"Missing": int(len(data.y) - totals.sum()), "Test": test, "p": P(p)} if place == 0 else {}
        yield {"Variable": name, **cells, **tested}


def agreement_section(outcome: Outcome) -> Section | None:
    tables = [
        Table("readers", "Fleiss' kappa, with a bootstrap interval.", list(_readers(outcome))),
        Table(
            "icc",
            "ICC(2,1) between automatic and edited masks, with bootstrap intervals.",
            list(_masks(outcome)),
            24,
        ),
    ]
    parts = [table for table in tables if table.rows]
    return Section("Agreement", "", list(parts)) if parts else None


def _readers(outcome: Outcome) -> Iterator[Row]:
    if len(readers := outcome.data.readers) < 2:
        return
    key_of = keyer(text for reader in readers for text in reader.texts)
    said = np.array([list(map(key_of, reader.texts)) for reader in readers]).T
    counts = (said[..., None] == np.unique(said[said != ""])).sum(axis=1)
    counts = counts[counts.sum(axis=1) > 1]
    if len(counts) >= MIN_RATED:
        kappa = _bootstrapped(
            lambda draws: np.array([fleiss_kappa(counts[each]) for each in draws]), len(counts)
        )
        yield {"Readers": ", ".join(each.name for each in readers), "Patients": len(counts), "Kappa": kappa}


def _masks(outcome: Outcome) -> Iterator[Row]:
    data = outcome.data
    names = [
        column.name.removeprefix(AUTOMATIC)
        for column in data.table.columns
        if column.name.startswith(AUTOMATIC)
    ]
    used = set(outcome.model.features)
    for name in sorted(
        filter(data.table.get, names), key=lambda each: (kind_of(each) != "measured", each not in used)
    ):
        pairs = data.values([name, AUTOMATIC + name])
        pairs = pairs[~np.isnan(pairs).any(axis=1)].T
        if pairs.shape[1] >= MIN_RATED:
            value = _bootstrapped(lambda draws, pairs=pairs: icc(*pairs[:, draws]), pairs.shape[1])  # type: ignore[misc]
            yield {
                "Feature": name,
                "In the model": "yes" if name in used else "no",
                "Patients": pairs.shape[1],
                "ICC": value,
            }


def _bootstrapped(statistic: Callable[[Index], Matrix], patients: int) -> Estimate:
    value, *others = statistic(
        np.vstack([np.arange(patients), np.random.default_rng(0).integers(patients, size=(DRAWS, patients))])
    )
    defined = np.array(others)[np.isfinite(others)]
    return Estimate(
        float(value), *(np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else [np.nan] * 2)
    )
