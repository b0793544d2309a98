"""The change since the patient's prior scan. Its limits are rules, which no outcome data has validated."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hilum import about
from hilum.analysis.findings import Answer, Detail, Finding

if TYPE_CHECKING:
    from hilum.analysis.study import Study

NAME = "since_prior"
# The least rise, in percentage points, and the most days. One measurement is off by 2.5 on average.
FLAG, URGENT = (10, 30), (15, 7)


@dataclass(frozen=True)
class Prior:
    """An earlier scan of the same patient, which showed the lungs whole."""

    opacity_percent: float
    days: float  # before this one
    study_instance_uid: str = ""
    series_instance_uid: str = ""


def since(prior: Prior, study: Study) -> Answer:
    before, now = prior.opacity_percent, study.measurements.total.opacity_percent or 0.0
    points = now - before
    details = {
        "prior_percent": Detail("Involvement in the prior scan", round(before, 1), "%"),
        "days": Detail("Time since the prior scan", round(prior.days, 2), "d"),
    }
    value = f"{before:.0f}% to {now:.0f}% in {_interval(prior.days)}"
    if comparable := not study.coverage.much_missing and not study.masks.doubts:
        details["points"] = Detail("Change, in percentage points", round(points, 1))
        reason = "Depth of breath and the scan's protocol also change the percentage."
    else:
        value += ", not comparable"
        reason = "Much lung is missing here, or the masks are doubtful, so the change raises no flag."
    flag, urgent = (comparable and points >= rise and prior.days <= days for rise, days in (FLAG, URGENT))
    basis = f"Rule: a rise of {FLAG[0]} points in {FLAG[1]} days; urgent from {URGENT[0]} in {URGENT[1]}"
    finding = Finding("Change since the prior scan", value, "", flag, urgent, basis, (reason,), details)
    return Answer(NAME, about.VERSION, finding)


def _interval(days: float) -> str:
    count, unit = (round(24 * days), "hour") if days < 1 else (round(days), "day")
    return f"{count} {unit}{'' if count == 1 else 's'}"
