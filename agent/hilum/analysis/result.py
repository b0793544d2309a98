"""The outcome of analysing one series."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from hilum import about
from hilum.analysis.change import Prior
from hilum.analysis.findings import Answer, Finding
from hilum.analysis.priority import Priority, Rule
from hilum.analysis.review import Review, Verdict
from hilum.analysis.selection import Reach
from hilum.imaging.series import Scan, Series

if TYPE_CHECKING:
    from hilum.analysis.study import Study

ADULT_YEARS = 18
CHILD = "The patient has the age of a child. Hilum is for adults."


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
    shadow: tuple[Answer, ...] = ()
    rule: Rule = field(default_factory=Rule)
    floor: Priority = Priority.NOT_ASSESSED  # what an earlier result for the same images said
    prior: Prior | None = None
    review: Review | None = None
    left_out: tuple[str, ...] = ()  # live plugins that routing did not run

    @property
    def priority(self) -> Priority:
        return self.verdict[0]

    @property
    def verdict(self) -> tuple[Priority, list[str]]:
        """The priority, and what raised it."""
        unsure = self.study.coverage.much_missing or self.study.masks.doubts or self.rejected
        priority, reasons = self.rule.apply(self.answers, assessable=not unsure)
        if self.floor.height > priority.height:
            return self.floor, ["the earlier result for these images"]
        return (Priority.NOT_ASSESSED, []) if self.is_child else (priority, reasons)

    @property
    def is_child(self) -> bool:
        header = self.scan.stack.slices[0].instance.age_years if self.scan.stack else None
        return any(age is not None and age < ADULT_YEARS for age in (header, self.study.clinical.get("age")))

    @property
    def rejected(self) -> bool:
        return self.review is not None and self.review.verdict == Verdict.REJECTED

    @property
    def notice(self) -> str:
        """The least that an output must say, for where there is room for 64 characters."""
        if self.rejected:
            return f"Rejected by a reader. {about.NOTICE}"
        if not self.study.coverage.complete:
            return f"Incomplete lungs. {about.NOTICE}"
        return f"Doubtful masks. {about.NOTICE}" if self.study.masks.doubts else about.NOTICE

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        failures = [f"The plugin {each.plugin} failed: {each.error}" for each in self.answers if each.error]
        failures += [
            f"{each.plugin} gave no full answer. {' '.join(each.finding.reasons[:1])}".strip()
            for each in self.answers
            if each.finding
            and each.finding.abstains
            and not (self.is_child or self.study.coverage.much_missing)
        ]
        failures += self.rule.faults(self.answers, self.left_out)
        unnamed = sorted({*self.left_out} - {name for name, _ in self.rule.subjects()})
        if unnamed and not self.priority.height:
            failures.append(f"Routing left out {', '.join(unnamed)}.")
        if self.priority is Priority.ROUTINE:
            flagged = (each.plugin for each in self.answers if each.finding and each.finding.flag)
            failures += [
                f"{name} raised a flag, which this site's priority rule does not count." for name in flagged
            ]
        child = CHILD if self.is_child else None
        rejection = self.review.statement if self.review and self.rejected else None
        texts = (
            rejection,
            child,
            self.study.coverage.warning,
            *self.study.masks.doubts,
            *failures,
            *self.scan.notes,
        )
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
