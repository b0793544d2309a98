"""The one rule that turns findings into a priority."""

import operator
import re
from collections.abc import Sequence
from difflib import get_close_matches
from enum import StrEnum
from itertools import product
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from hilum.analysis import change
from hilum.analysis.findings import KEY, NOT_APPLICABLE, Answer

_CONDITION = re.compile(rf"(\*|{KEY.pattern})\.({KEY.pattern})(?:\s*(>=|<=|==|!=|>|<|=)\s*([^<>=\s].*))?")
_ORDER = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_TRUTHS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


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
            pairs = product(conditions, answers)
            if held := [
                each.replace("*", answer.plugin, 1) for each, answer in pairs if _test(each, answer) is True
            ]:
                return level, held
        plugins = [each for each in answers if each.plugin != change.NAME]
        findings = [each.finding for each in plugins if each.finding and not each.finding.abstains]
        answered = len(findings) == len(plugins) and any(each.value != NOT_APPLICABLE for each in findings)
        sound = answered and assessable and not self.faults(answers)
        return Priority.ROUTINE if sound else Priority.NOT_ASSESSED, []

    def faults(self, answers: Sequence[Answer], left_out: Sequence[str] = ()) -> list[str]:
        """Of conditions that can never hold as they are written, or for want of a plugin left out."""
        strangers = sorted({name for name, _ in self.subjects()} - {each.plugin for each in answers})
        tested = (
            (each, _test(each, answer)) for each, answer in product((*self.urgent, *self.high), answers)
        )
        return [
            *(
                f"Routing left out {name}, which the priority rule looks at."
                if name in left_out
                else f"The priority rule names {name}, which gave no finding."
                for name in strangers
            ),
            *(
                f"The priority rule's {each!r} cannot hold: {fault}."
                for each, fault in tested
                if isinstance(fault, str)
            ),
        ]

    def subjects(self) -> list[tuple[str, str]]:
        """The plugin and the key that each condition looks at, where every study should have them."""
        parsed = map(_parse, (*self.urgent, *self.high))
        return [(name, key) for name, key, *_ in parsed if name not in ("*", change.NAME)]


def _test(condition: str, answer: Answer) -> bool | str:
    """Whether it holds for this answer, or why it never could."""
    name, key, relation, wanted = _parse(condition)
    if (
        name not in ("*", answer.plugin)
        or not answer.finding
        or answer.finding.value in (NOT_APPLICABLE, "not assessed")
    ):
        return False
    values, meant = answer.finding.values(), name != "*"
    if (value := values.get(key)) is None:  # some keys come and go, so only a near miss is a mistake
        near = [each for each in get_close_matches(key, values, cutoff=0.8) if not key.startswith(each)]
        return meant and bool(near) and f"the finding has {near[0]}, and no {key}"
    if relation in _ORDER:
        if isinstance(value, str):
            return meant and f"{key} is text, such as {value!r:.40}"
        return bool(_ORDER[relation](value, float(wanted)))
    said, wanted = str(value).casefold().removesuffix(".0"), wanted.strip("'\"").casefold() or "yes"
    if said in _TRUTHS and wanted in _TRUTHS:
        return (_TRUTHS[said] == _TRUTHS[wanted]) != (relation == "!=")
    if meant and said != wanted and wanted == said.split()[0].strip(","):
        return f"write the whole of {value!r:.60}"
    return (said == wanted) != (relation == "!=")
