"""The outcome of analysing one series."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from hilum import about
from hilum.analysis.findings import Answer, Finding, Priority, priority_of
from hilum.analysis.selection import Reach
from hilum.imaging.series import Scan, Series

if TYPE_CHECKING:
    from hilum.analysis.study import Study

ADULT_YEARS = 18


class Status(StrEnum):
    ANALYSED = "analysed"
    DECLINED = "declined"
    FAILED = "failed"


@dataclass(frozen=True, eq=False)
class Analysis:
    scan: Scan
    study: Study
    radiomics: dict[str, float]
    answers: tuple[Answer, ...]
    versions: dict[str, str]

    @property
    def priority(self) -> Priority:
        unsure = self.study.coverage.much_missing or self.study.masks.doubts or self.is_child
        return priority_of(self.answers, assessable=not unsure)

    @property
    def is_child(self) -> bool:
        age = self.scan.stack.slices[0].instance.age_years if self.scan.stack else None
        return age is not None and age < ADULT_YEARS

    @property
    def notice(self) -> str:
        """The least that an output must say, for where there is room for 64 characters."""
        if not self.study.coverage.complete:
            return f"Incomplete lungs. {about.NOTICE}"
        return f"Doubtful masks. {about.NOTICE}" if self.study.masks.doubts else about.NOTICE

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        failures = [f"The plugin {each.plugin} failed: {each.error}" for each in self.answers if each.error]
        failures += [
            f"{each.plugin} gave no answer. {' '.join(each.finding.reasons[:1])}".strip()
            for each in self.answers
            if each.finding and each.finding.abstains
        ]
        child = "The header gives the age of a child. Hilum is for adults." if self.is_child else None
        texts = (child, self.study.coverage.warning, *self.study.masks.doubts, *failures, *self.scan.notes)
        return [text for text in texts if text]


@dataclass(frozen=True, eq=False)
class Result:
    """`analysis` is there if the series was analysed, and `reason` if it was not."""

    series: Series
    status: Status
    reason: str | None = None
    analysis: Analysis | None = None
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def priority(self) -> Priority:
        return self.analysis.priority if self.analysis else Priority.NOT_ASSESSED

    @property
    def findings(self) -> dict[str, Finding]:
        answers = self.analysis.answers if self.analysis else ()
        return {answer.plugin: answer.finding for answer in answers if answer.finding}

    @property
    def reach(self) -> Reach | None:
        return self.analysis.study.coverage.reach if self.analysis else None
