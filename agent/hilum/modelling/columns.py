"""What a column is, going by its name."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from hilum.analysis.extraction import AUTOMATIC, DENOISED, MEASURED
from hilum.sheets.ids import ID_NAMES
from hilum.sheets.reading import plain

CLINICAL, ID_LIKE = "clinical", "named like an id"
KINDS = ("radiomics", "denoised", "measured", CLINICAL)
READER = re.compile(r"(?i)(.*[\W_])?(reader|rater|radiologist|observer)[\W_]*(\d+|[a-z])([\W_].*)?")

_RADIOMICS = re.compile(
    r"(?i)(^|[_\s.-])(shape|shape2d|firstorder|glcm|gldm|glrlm|glszm|ngtdm|collage)[_\s.-]"
)
# For each reason, the words that give a column away, and the names that do so only as a whole.
_NOT_FEATURES = {
    "another label": (
        "label labels target outcome diagnosis dx covid covid19 pcr rtpcr corads rads severe severity "
        "morbidity "
        "death dead died deceased mortality survival survived icu intubated intubation ventilated "
        "ventilation "
        "discharge discharged read reader rater prediction predicted",
        "y class grade status event group pneumonia cap category result los lengthofstay",
    ),
    "a site": (
        "site hospital center centre institution country scanner manufacturer vendor",
        "cohort dataset source batch",
    ),
    "a date, a file or a split": ("split fold date path folder file filename", "image mask"),
    "an id": (
        "id uid mrn accession unnamed no nr pid patid subjid serial fallnummer patientid",
        "index idx row number name scangroup record exam sample sn patient pat participant person patientno "
        "patientnr patientnumber patientname caseno casenumber subjectnumber recordnumber",
    ),
}


def kind_of(name: str) -> str:
    if name.startswith((MEASURED, DENOISED)):
        return name.partition("_")[0]
    return "radiomics" if _RADIOMICS.search(name) else CLINICAL


def why_not_a_feature(name: str) -> str | None:
    if name.startswith(AUTOMATIC):
        return "from before the masks were edited"
    if name.startswith(("hilum_", "diagnostics_")):
        return "notes on the extraction"
    if kind_of(name) != CLINICAL:
        return None
    words = set(re.findall(r"[a-z]+\d*", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))
    words -= {"no"} if re.match(r"(?i)no[\W_]+\w", name) else set()  # "No. of lobes", "no fever"
    words |= {word.rstrip("0123456789") for word in words}
    whole = re.sub(r"[\W_]", "", name.casefold())
    if not whole or whole in map(plain, ID_NAMES):
        return ID_LIKE
    for reason, (parts, wholes) in _NOT_FEATURES.items():
        if not words.isdisjoint(parts.split()) or whole in wholes.split():
            return f"named like {reason}"
    return None


def matching(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    """A pattern is a name, a kind, or a name with * in it."""
    exact, globs = set(map(plain, patterns)), [each.casefold() for each in patterns if "*" in each]
    return [
        name
        for name in names
        if plain(name) in exact
        or kind_of(name) in patterns
        or any(fnmatchcase(name.casefold(), glob) for glob in globs)
    ]
