"""What is worth retrieving, by the little that a PACS tells. In doubt it is, and the pixels decide."""

import re
from collections.abc import Iterable

from hilum.imaging.preference import SHARP, sharpness
from hilum.node.retrieval import FoundSeries

MIN_IMAGES = 8
PRIOR_SERIES, PRIOR_IMAGES = 3, 1500


def _words(*patterns: str) -> re.Pattern[str]:
    """Scanners join words with ^ and _, so a word ends at anything but a letter."""
    return re.compile(rf"(?<![^\W\d_])({'|'.join(patterns)})(?![^\W\d_])", re.IGNORECASE)


CHEST = re.compile("chest|th?[oó]ra[xck]|lung|p[ou]lm|poumon", re.IGNORECASE)
WITH_CHEST = _words(
    *("ch", "chst?", "thx?", "thor", "n?cap", "c.a.p", "tap", "tx", "pe", "ctpa", "hrct", r"aort\w*"),
    *(r"\w*body", "wb", "pet", r"\w*trauma", "thighs?", "torso", "trunk"),
)
ELSEWHERE = _words(
    *("head", "brain", "skull", r"cran\w*", r"cerebr\w*", "sch(ä|ae?)del", "cct", r"sinus\w*", "orbits?"),
    *("face", "facial", r"maxill\w*", "dental", "temporal", "neck", "hals", "cervical", "[cl].?spine"),
    *("lumbar", r"abd\w*", r"pelv\w*", "becken", "liver", r"pancrea\w*", "renal", "kidneys?", "kub"),
    *(r"urogra\w*", r"colono\w*", "hips?", "knees?", "ankle", "foot", "wrist", "hand", "elbow"),
    *("shoulder", r"extremit\w*"),
)
NO_VOLUME = _words(
    *("locali[sz]er", "scout", r"topo(gram\w*)?", "surview", "scanogram", "report", "patient.protocol"),
    *(r"dose.?(info\w*|record|report|summary)", "screen.?save", "(pre)?monitoring", "smart.?prep"),
    *("tracker", "locator", "vrt"),
)
REFORMAT = _words("cor(onal)?", "sag(it+al)?", "mip", "mi?nip")


def is_elsewhere(description: str) -> bool:
    """Whether it clearly names another part of the body, and not the chest as well."""
    return bool(ELSEWHERE.search(description)) and not (
        CHEST.search(description) or WITH_CHEST.search(description)
    )


def volumes(series: Iterable[FoundSeries]) -> list[FoundSeries]:
    """The series that may be axial CT volumes. A single object may hold all of a volume's frames."""
    possible = [
        each
        for each in series
        if each.modality in ("", "CT")
        and not NO_VOLUME.search(each.description)
        and not 1 < (each.images or 1) < MIN_IMAGES
    ]
    # An axial series can bear the name of a protocol that includes reformats.
    return [each for each in possible if not REFORMAT.search(each.description)] or possible


def for_prior(series: Iterable[FoundSeries]) -> list[FoundSeries]:
    """The few that are likeliest to be chosen, had the whole study been sent."""
    ranked = sorted(volumes(series), key=_rank)
    chosen = ranked[:1]
    for each in ranked[1:PRIOR_SERIES]:
        alike = _rank(each)[:2] == _rank(ranked[0])[:2]
        if alike and sum(one.images or 0 for one in (*chosen, each)) <= PRIOR_IMAGES:
            chosen.append(each)
    return chosen


def _rank(series: FoundSeries) -> tuple[bool, bool, bool, bool, int]:
    named = f"{series.description} {series.body_part}"
    sharp = any(sharpness(word) == SHARP for word in re.findall(r"\w{3,}", series.description))
    return series.images == 1, is_elsewhere(named), not CHEST.search(named), sharp, -(series.images or 0)
