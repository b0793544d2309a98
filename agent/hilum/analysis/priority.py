"""The one rule that turns findings into a priority."""

import operator
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from hilum.analysis.findings import KEY, Answer

_CONDITION = re.compile(rf"(\*|{KEY.pattern})\.({KEY.pattern})(?:\s*(>=|<=|==|!=|>|<|=)\s*([^<>=\s].*))?")
_ORDER = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Priority(StrEnum):
    NOT_ASSESSED = "not_assessed"
    ROUTINE = "routine"
    HIGH = "high"
    URGENT = "urgent"

    @property
    def height(self) -> int:
        """Routine and not assessed raise nothing."""
        return {Priority.HIGH: 1, Priority.URGENT: 2}.get(self, 0)


def _parse(condition: str) -> tuple[str, ...]:
    match = _CONDITION.fullmatch(condition.strip())
    if not match or (match[3] in _ORDER and not re.fullmatch(r"-?\d*\.?\d+", match[4])):
        raise ValueError(f"write a condition as corads.category >= 4 or diagnosis.flag, unlike {condition!r}")
    return match.groups("")


def _valid(condition: str) -> str:
    _parse(condition)
    return condition


class Rule(BaseModel):
    """A level is reached if any of its conditions holds. `*` stands for any plugin."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    urgent: tuple[Annotated[str, AfterValidator(_valid)], ...] = ("*.urgent",)
    high: tuple[Annotated[str, AfterValidator(_valid)], ...] = ("*.flag",)

    def apply(self, answers: Sequence[Answer], *, assessable: bool) -> tuple[Priority, list[str]]:
        """With the conditions that held. Their absence counts only if every plugin could answer."""
        for level, conditions in ((Priority.URGENT, self.urgent), (Priority.HIGH, self.high)):
            held = [
                each.replace("*", answer.plugin, 1)
                for each in conditions
                for answer in answers
                if _holds(each, answer)
            ]
            if held:
                return level, held
        answered = answers and all(each.finding and not each.finding.abstains for each in answers)
        sure = answered and assessable and not self.strangers(each.plugin for each in answers)
        return Priority.ROUTINE if sure else Priority.NOT_ASSESSED, []

    def subjects(self) -> list[tuple[str, str]]:
        """The plugin and the key that each condition looks at, unless it is for any plugin."""
        return [(name, key) for name, key, *_ in map(_parse, (*self.urgent, *self.high)) if name != "*"]

    def strangers(self, plugins: Iterable[str]) -> list[str]:
        return sorted({name for name, _ in self.subjects()} - set(plugins))


def _holds(condition: str, answer: Answer) -> bool:
    name, key, relation, wanted = _parse(condition)
    value = answer.finding.values().get(key) if answer.finding and name in ("*", answer.plugin) else None
    if value is None:
        return False
    if relation in _ORDER:
        return isinstance(value, int | float) and _ORDER[relation](value, float(wanted))
    said = ("no", "yes")[value] if isinstance(value, bool) else str(value).removesuffix(".0").casefold()
    return (said == (wanted.strip("'\"").casefold() or "yes")) != (relation == "!=")
