"""Choosing one series of a study. `hilum run` and the node both walk this way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hilum.imaging.preference import advantage, preference
from hilum.imaging.series import DicomSeries

MORE_LUNG = 1.1  # a clipped series must show this much more of the lungs to beat a more suitable one


@dataclass(frozen=True)
class Reach:
    """How much of the lungs an analysed series shows."""

    both_ends: bool
    complete: bool
    much_missing: bool
    ml: float

    def beats(self, other: Reach) -> bool:
        if self.much_missing != other.much_missing:
            return other.much_missing
        return self.ml > MORE_LUNG * other.ml


def rank(series: Iterable[DicomSeries]) -> list[DicomSeries]:
    """The most suitable first. Each must have passed the header checks."""
    return sorted(
        series,
        key=lambda each: (
            preference(each.stacks[0]),
            each.first.series_number.zfill(12),
            each.first.series_instance_uid,
        ),
    )


def choose[Candidate](
    ranked: Iterable[Candidate], reach: Callable[[Candidate], Reach | None]
) -> Candidate | None:
    """The first candidate with complete lungs, or else the one that shows most of them.

    Only pixels can tell, so `reach` analyses a candidate, and returns None if it is declined or fails.
    It is asked about no more candidates than necessary.
    """
    best: tuple[Candidate, Reach] | None = None
    for candidate in ranked:
        seen = reach(candidate)
        if seen is None:
            continue
        if seen.complete:
            return candidate
        if best is None or seen.beats(best[1]):
            best = candidate, seen
    return best[0] if best else None


def passed_over(series: DicomSeries, chosen: DicomSeries) -> str:
    reason = advantage(chosen.stacks[0], series.stacks[0]) or "shows more of the lungs"
    return f"Passed over for {chosen.name}, which {reason}."
