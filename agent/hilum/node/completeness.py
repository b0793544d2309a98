"""How long to wait for more of a series. With evidence that it is complete, not at all."""

from dataclasses import dataclass

from hilum.imaging.series import DicomSeries
from hilum.node.tables import SeriesRow

PIECEMEAL_ASSOCIATIONS = 3
PIECEMEAL_INTERVALS = 3


@dataclass(frozen=True)
class Patience:
    quiet_seconds: float
    started_at: float

    def quiet_at(self, row: SeriesRow) -> float:
        """Silence counts only while the node was there to listen."""
        return max(row.last_at, self.started_at) + self.quiet_seconds

    def sender_done_at(self, row: SeriesRow, *, association_open: bool) -> float:
        if association_open:  # some senders never release
            return self.quiet_at(row) + self.quiet_seconds
        if row.associations < PIECEMEAL_ASSOCIATIONS:
            return row.last_at
        # A sender that releases after every image says nothing by that. Missing its own rhythm does.
        interval = (row.last_at - row.first_at) / (row.associations - 1)
        return min(row.last_at + PIECEMEAL_INTERVALS * interval, self.quiet_at(row))


def doubt(row: SeriesRow, series: DicomSeries) -> str | None:
    """The evidence that more of a possible CT volume is to come, if there is any."""
    if series.refusal and not series.unfinished:
        return None
    if not row.released:
        return "The sender broke off."
    if not series.numbered_without_gap:
        return "Its instance numbers have a gap."
    return None if series.refusal else series.unfinished
