"""Writing the report: one page that needs no other file, and each figure and table beside it."""

import base64
import json
import re
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hilum import about
from hilum.bundles.bundle import Bundle
from hilum.modelling.features import describe_unused
from hilum.modelling.outcome import Outcome
from hilum.modelling.report import cohort, comparison, features, performance
from hilum.modelling.report.parts import Chart, Row, Table, shown, spread_out
from hilum.sheets.writing import write_csv

_SECTIONS = (
    performance.test_section,
    comparison.models_section,
    features.shap_section,
    features.features_section,
    cohort.cohort_section,
    cohort.agreement_section,
)
_FILE = re.compile(r'data-file="((?:figures|tables)/[a-z0-9-]+\.(?:svg|csv))"')


def write_report(outcome: Outcome, bundle: Bundle, out: Path) -> dict[str, Any]:
    """Returns what it wrote into metrics.json."""
    sections = [build(outcome) for build in _SECTIONS]
    sections.insert(0 if outcome.sites else 1, performance.sites_section(outcome))
    page = out / "report.html"
    for name in _FILE.findall(page.read_text("utf-8")) if page.exists() else ():
        (out / name).unlink(missing_ok=True)  # an earlier run's figure must not pass for this one's
    for folder in ("figures", "tables"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    for part in (part for section in sections if section for part in section.parts):
        if isinstance(part, Chart):
            (out / "figures" / f"{part.name}.svg").write_bytes(part.svg)
        elif part.rows:
            _write_rows(out / "tables" / f"{part.name}.csv", part.rows)
    _write_rows(out / "predictions.csv", _predictions(outcome))

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"shown": shown, "base64": lambda svg: base64.b64encode(svg).decode()}
    environment.tests["table"] = lambda part: isinstance(part, Table)
    text = environment.get_template("report.html").render(
        about=about,
        outcome=outcome,
        bundle=bundle,
        sections=list(filter(None, sections)),
        unused=describe_unused(outcome.unused, most=30) if outcome.unused else "",
        columns=lambda rows: list(dict.fromkeys(name for row in rows for name in row)),
        next_table=count(1).__next__,
        next_figure=count(1).__next__,
    )
    page.write_text(text, "utf-8")
    metrics = outcome.metrics()
    (out / "metrics.json").write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n", "utf-8")
    return metrics


def _predictions(outcome: Outcome) -> list[Row]:
    """The one file with ids in it."""
    data, answers, classes = outcome.data, outcome.predictions, outcome.data.target.classes
    ids = data.ids
    return [
        {
            "id": ids[answers.rows[each]],
            "label": classes[data.y[answers.rows[each]]],
            "predicted": classes[answers.classes[each]],
        }
        | {
            f"probability {name}": value
            for name, value in zip(classes, answers.probabilities[each].tolist(), strict=True)
        }
        for each in answers.rows.argsort()
    ]


def _write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv([spread_out(row) | {"notice": about.NOTICE} for row in rows], file)
