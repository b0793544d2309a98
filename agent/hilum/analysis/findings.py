"""What a plugin returns, and the priority that follows from it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

MAX_LABEL = 64  # a DICOM code meaning
MAX_TEXT = 1024
KEY = re.compile(r"[a-z][a-z0-9_]{0,30}")
RESERVED_KEYS = {"label", "value", "unit", "flag", "urgent", "basis", "reasons", "version", "error"}

Value = float | int | str


class Priority(StrEnum):
    NOT_ASSESSED = "not_assessed"
    ROUTINE = "routine"
    HIGH = "high"
    URGENT = "urgent"


@dataclass(frozen=True)
class Detail:
    """A number or a category. `unit` is a UCUM code such as `%`, `ml` or `mm`, or `HU`."""

    label: str
    value: Value
    unit: str = ""

    def __post_init__(self) -> None:
        value: Any = self.value
        value = value.item() if hasattr(value, "item") else value  # NumPy and torch scalars
        if isinstance(value, bool):
            value = "yes" if value else "no"
        if isinstance(value, str):
            _check_text("value", value, MAX_TEXT)
        elif not isinstance(value, int | float) or not math.isfinite(value):
            raise ValueError(f"A finding's value must be text or a finite number, not {value!r}.")
        object.__setattr__(self, "value", value)
        _check_text("label", self.label, MAX_LABEL)
        if self.unit:
            _check_text("unit", self.unit, MAX_LABEL)

    @property
    def text(self) -> str:
        value = self.value
        if isinstance(value, float):
            value = f"{value:.1f}" if abs(value) >= 1 or self.unit == "%" else f"{value:.2g}"
        return f"{value}%" if self.unit == "%" else f"{value} {self.unit}".strip()


@dataclass(frozen=True)
class Finding(Detail):
    """A plugin's answer. `flag` raises the study to high priority, and `urgent` to urgent.

    With `abstains`, the plugin could not judge this study, which then cannot be routine.
    """

    flag: bool = False
    urgent: bool = False
    basis: str = ""
    reasons: tuple[str, ...] = ()
    details: Mapping[str, Detail] = field(default_factory=dict)
    abstains: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "urgent", bool(self.urgent))
        object.__setattr__(self, "flag", bool(self.flag) or self.urgent)
        object.__setattr__(
            self, "reasons", (self.reasons,) if isinstance(self.reasons, str) else (*self.reasons,)
        )
        if self.basis:
            _check_text("basis", self.basis, MAX_TEXT)
        for reason in self.reasons:
            _check_text("reason", reason, MAX_TEXT)
        for key, detail in self.details.items():
            if not KEY.fullmatch(key) or key in RESERVED_KEYS:
                raise ValueError(f"A detail's key must match {KEY.pattern} and not be reserved: {key!r}.")
            if not isinstance(detail, Detail):
                raise TypeError(f"The detail {key!r} must be a Detail, not {type(detail).__name__}.")


@dataclass(frozen=True)
class Answer:
    """How one plugin's run ended: with a finding or with an error."""

    plugin: str
    version: str
    finding: Finding | None = None
    error: str | None = None


def priority_of(answers: Iterable[Answer], *, assessable: bool) -> Priority:
    """A flag always counts. Its absence counts only if every plugin answered, on a study fit to assess."""
    findings = [answer.finding for answer in answers]
    if any(finding and finding.urgent for finding in findings):
        return Priority.URGENT
    if any(finding and finding.flag for finding in findings):
        return Priority.HIGH
    answered = findings and all(finding and not finding.abstains for finding in findings)
    return Priority.ROUTINE if answered and assessable else Priority.NOT_ASSESSED


def _check_text(name: str, text: object, limit: int) -> None:
    if (
        not isinstance(text, str)
        or not text.strip()
        or len(text) > limit
        or not text.isprintable()
        or "\\" in text
    ):
        raise ValueError(
            f"A finding's {name} must be one line of 1 to {limit} characters without a backslash."
        )
