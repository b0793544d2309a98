"""The risk of a severe course, if COVID-19 is confirmed."""

import json
import math
from collections.abc import Mapping
from importlib.resources import files

EXTENT_MODEL = json.loads(files(__package__).joinpath("model.json").read_text("utf-8"))
LASSAU_NEEDS = {"age": "age", "male": "sex", "spo2": "SpO2", "platelets": "platelets", "urea": "urea"}


def extent_term(percent: float) -> float:
    return math.sqrt(percent)


def risk_from_extent(percent: float) -> float:
    """Of intubation or death within four days."""
    return _logistic(EXTENT_MODEL["intercept"] + EXTENT_MODEL["weight"] * extent_term(percent))


def extent_grade(percent: float) -> int:
    """1 to 5 for lungs with any opacity."""
    return 1 + (percent >= 10) + sum(percent > limit for limit in (25, 50, 75))


def risk_by_lassau(grade: int, clinical: Mapping[str, float]) -> float:
    """Lassau et al., Nat Commun 2021;12:634: with clinical values and the radiologist's extent."""
    return _logistic(
        -2.3138923947470724
        + 0.715867705052558 * math.log(101 - clinical["spo2"])
        + 0.023845726941254343 * clinical["age"]
        + 0.5481826956249627 * clinical["male"]
        - 0.8337314547539033 * math.log(clinical["platelets"] + 0.001)
        + 0.5606860212992523 * math.log(clinical["urea"] + 0.001)
        + 0.6344741735315738 * grade
    )


def _logistic(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
