"""A reader's word on a result, as far as it shapes the next one."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    CORRECTED = "corrected"


@dataclass(frozen=True)
class Review:
    """`masks` is an .npz with any of lungs, lobes and opacities, on the volume's grid."""

    verdict: Verdict
    reader: str
    at: float
    masks: Path | None = None
    dice: float | None = None  # of the automatic opacities against the drawn ones

    @property
    def verifies(self) -> bool:
        """Only drawn masks are sure to be the ones that the reader saw."""
        return self.masks is not None and self.verdict != Verdict.REJECTED

    @property
    def statement(self) -> str:
        if self.verdict == Verdict.REJECTED:
            return f"Rejected by {self.reader}: do not rely on these masks, figures or findings."
        if self.verdict == Verdict.CORRECTED:
            return f"The masks were corrected by {self.reader}."
        return f"Accepted by {self.reader}{', with masks that were corrected before' if self.masks else ''}."
