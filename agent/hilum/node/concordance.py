"""How the automatic results agree with the reviewed ones, and the readers with each other."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from hilum.agreement import fleiss_kappa, icc
from hilum.analysis.review import Verdict
from hilum.node import reviews
from hilum.node.tables import EntryRow, JobRow, ReviewRow

MEASURES = {
    "Involvement": "opacity_percent",
    "Ground glass": "ground_glass_ml",
    "Consolidation": "consolidation_ml",
}
OPINIONS = {"Label": "label", "CO-RADS": "corads"}
MIN_PAIRS = 3


class Case(NamedTuple):
    automatic: dict[str, Any]
    reviewed: dict[str, Any]
    corrected: bool


def concordance(session: Session) -> dict[str, Any]:
    """An accepted result agrees with itself, so the corrected ones are also given alone."""
    latest = (
        select(ReviewRow.series_id, ReviewRow.images)
        .join(EntryRow, EntryRow.review_id == ReviewRow.id)
        .subquery()
    )
    holding = select(ReviewRow).join(
        latest, (latest.c.series_id == ReviewRow.series_id) & (latest.c.images == ReviewRow.images)
    )
    rows = session.scalars(
        holding.options(joinedload(ReviewRow.job)).order_by(ReviewRow.series_id, ReviewRow.id)
    )
    studies = [list(each) for _, each in groupby(rows, lambda row: row.series_id)]
    issued = select(JobRow.review_id, JobRow.outcome).where(
        JobRow.review_id.is_not(None), JobRow.published_at.is_not(None)
    )
    outcomes = dict(session.execute(issued.order_by(JobRow.id)).all())

    cases, verdicts = [], Counter(dict.fromkeys(Verdict, 0))
    for opinions in studies:
        corrections = [each for each in opinions if each.verdict == Verdict.CORRECTED]
        rejected = opinions[-1].verdict == Verdict.REJECTED
        verdicts[
            Verdict.REJECTED if rejected else Verdict.CORRECTED if corrections else Verdict.ACCEPTED
        ] += 1
        automatic = opinions[0].job.outcome
        reviewed = outcomes.get(corrections[-1].id) if corrections else automatic
        if automatic and reviewed and not rejected:
            cases.append(Case(automatic, reviewed, bool(corrections)))
    groups = {"accepted or corrected": cases, "corrected only": [each for each in cases if each.corrected]}
    return {
        "verdicts": verdicts,
        "icc": [
            _icc(f"{name}, {group}", key, some)
            for group, some in groups.items()
            for name, key in MEASURES.items()
        ],
        "dice": [_dice(f"Opacities, {group}", some) for group, some in groups.items()],
        "kappa": [_kappa(name, key, studies) for name, key in OPINIONS.items()],
        "points": _pairs("opacity_percent", cases)[-2000:],
    }


def _pairs(key: str, cases: Sequence[Case]) -> list[tuple[float, float]]:
    return [(each.automatic[key], each.reviewed[key]) for each in cases if key in each.automatic]


def _statistic(name: str, value: float, n: int) -> dict[str, Any]:
    return {"name": name, "value": round(value, 3) if math.isfinite(value) else None, "n": n}


def _icc(name: str, key: str, cases: Sequence[Case]) -> dict[str, Any]:
    pairs = _pairs(key, cases)
    return _statistic(
        name, float(icc(*zip(*pairs, strict=True))) if len(pairs) >= MIN_PAIRS else math.nan, len(pairs)
    )


def _dice(name: str, cases: Sequence[Case]) -> dict[str, Any]:
    values = [each.reviewed["review"]["dice"] if each.corrected else 1.0 for each in cases]
    return _statistic(name, fmean(values) if values else math.nan, len(values))


def _kappa(name: str, key: str, studies: Sequence[Sequence[ReviewRow]]) -> dict[str, Any]:
    votes = [Counter(reviews.by_reader(opinions, key).values()) for opinions in studies]
    votes = [each for each in votes if each.total() > 1]
    categories = {category for each in votes for category in each}
    table = [[each[category] for category in categories] for each in votes]
    return _statistic(name, fleiss_kappa(table) if len(table) > 1 else math.nan, len(table))
