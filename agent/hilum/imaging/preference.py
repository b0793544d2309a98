"""Which series of a study suits the analysis best: original, then thin, then soft."""

import re
from typing import NamedTuple

from hilum.imaging.stack import Stack

THICKNESS_CLASSES_MM = (1.5, 3.0)
SOFT, UNKNOWN, SHARP = range(3)
SOFT_KERNELS = re.compile(r"SOFT|STANDARD|STD|SMOOTH|CHE?ST|BODY|MEDIAST|ROUTINE|^(A|B|UA|UB|CA|CB)$")
SHARP_KERNELS = re.compile(r"LUNG|BONE|EDGE|SHARP|DETAIL|^(C|D|E|L|Y[A-F])$")
NUMBERED_KERNELS = re.compile(r"^(FC|[BHIJDQUT][A-Z]?)(\d\d)")  # Canon's FC18; Siemens' B31f and Br59


class Preference(NamedTuple):
    """Lower is better."""

    derived: bool
    thickness_class: int
    sharpness: int
    thickness_mm: float
    shortness: int


def preference(stack: Stack) -> Preference:
    thickness = max(stack.thickness_mm, stack.step_mm)
    return Preference(
        derived=stack.middle.image_type[:1] == ("DERIVED",),
        thickness_class=sum(thickness > limit + 0.05 for limit in THICKNESS_CLASSES_MM),
        sharpness=sharpness(stack.middle.kernel),
        thickness_mm=round(thickness, 1),
        shortness=-round(stack.length_mm / 10),
    )


def sharpness(kernel: str) -> int:
    kernel = kernel.upper()
    if numbered := NUMBERED_KERNELS.match(kernel):
        return SHARP if int(numbered[2]) >= (30 if numbered[1] == "FC" else 50) else SOFT
    return SHARP if SHARP_KERNELS.search(kernel) else SOFT if SOFT_KERNELS.search(kernel) else UNKNOWN


def advantage(chosen: Stack, other: Stack) -> str | None:
    """Why one stack is preferred to another, in words, or None if it is not."""
    ours, theirs = preference(chosen), preference(other)
    if ours > theirs:
        return None
    thinner = f"is thinner ({ours.thickness_mm:g} mm against {theirs.thickness_mm:g} mm)"
    kernels = " against ".join(stack.middle.kernel or "unknown" for stack in (chosen, other))
    reasons = ("is original, not derived", thinner, f"has a softer kernel ({kernels})", thinner, "is longer")
    differences = (reason for reason, a, b in zip(reasons, ours, theirs, strict=True) if a != b)
    return next(differences, "is as suitable and comes first")
