"""Matching ids between files, when a spreadsheet has changed their case or dropped their leading zeros."""

import re
from collections import Counter
from collections.abc import Sequence

# In order of preference.
ID_NAMES = (
    "id", "case_id", "scan_id", "study_id", "row_id", "patient_id", "subject_id", "case", "patient",
    "subject", "mrn", "accession_number", "accession",
)  # fmt: skip
PATIENT_NAMES = ("patient_id", "subject_id", "patient", "subject", "mrn")


def loose(text: str) -> str:
    text = text.casefold().removeprefix("'")
    return match[1] if (match := re.fullmatch(r"0*(\d+)(\.0+)?", text)) else text


def match_ids(wanted: Sequence[str], among: Sequence[str]) -> list[int | None]:
    """The place of each wanted id. A loose match counts only where no other id on either side fits."""
    exact = {text: place for place, text in enumerate(among)}
    near = {loose(text): place for place, text in enumerate(among)}
    ours, theirs = Counter(map(loose, wanted)), Counter(map(loose, among))
    return [
        exact.get(text, near[key] if ours[key := loose(text)] == theirs[key] == 1 else None)
        for text in wanted
    ]


def natural(text: str) -> list[tuple[int, str]]:
    """A key that sorts case2 before case10."""
    parts = (part.lstrip("0") for part in re.split(r"(\d+)", text.casefold()))
    return [(len(part) if part.isdecimal() else 0, part) for part in parts]
