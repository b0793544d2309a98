"""The scans under a cohort's folder, the names that they answer to, and their edited masks."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from hilum.imaging.dicomfile import File
from hilum.imaging.discovery import find_series, walk
from hilum.imaging.header import is_distinctive
from hilum.imaging.series import DicomSeries, NiftiSeries

_ENDING = re.compile(r"(?i)\.(nii|nii\.gz|zip)$")
_EDITED = re.compile(r"(?i)(?:(.+)[ _.-])?(lungs|lobes|opacities|lesions)")
_OTHER_MASK = re.compile(
    r"(?i)(?:(.+?)[ _.-])?(masks?|seg|segmentation|labels?|roi|tumou?r|"
    r"lobes?|lesions?|opacit(y|ies)|lungs|lung$)"
    r"\d*([ _.-].*)?"
)


@dataclass(eq=False)
class Scan:
    """One DICOM study or NIfTI volume. `places` are the files and folders around it, from the outermost."""

    files: list[str]  # as text, which takes a fraction of the memory
    study: str = ""
    accession: str = ""
    patient: tuple[str, ...] = ("",)
    places: list[Path] = field(default_factory=list)
    own_places: list[Path] = field(default_factory=list)  # those that hold no other scan
    masks: list[Path] = field(default_factory=list)


def name_of(place: Path) -> str:
    return _ENDING.sub("", place.name)


def find_scans(root: Path, progress: Callable[[int], object]) -> tuple[list[Scan], list[Path]]:
    """And every mask. Reads headers a folder at a time, and keeps only what tells scans apart."""
    scans: dict[object, Scan] = {}
    masks = []
    for folder, files in groupby(walk(root), lambda path: path.parent):
        damaged, here = [], []
        for series in find_series(*files):
            if isinstance(series, DicomSeries):
                first = series.first
                uid = first.study_instance_uid
                key = (
                    (uid, first.patient)
                    if is_distinctive(uid)
                    else (uid, first.patient, _on_disk(first.file).parent)
                )
                here.append(scans.setdefault(key, Scan([], uid, first.accession_number, first.patient)))
                here[-1].files += dict.fromkeys(str(_on_disk(each.file)) for each in series.instances)
            elif not isinstance(series, NiftiSeries):
                damaged.append(str(_on_disk(series.file)))
            elif _OTHER_MASK.fullmatch(series.name):
                masks.append(series.file)
            else:
                scans[series.file] = Scan([str(series.file)])
        if damaged:  # they may be a series' missing slices
            for scan in dict.fromkeys(here or [scans.setdefault(folder, Scan([]))]):
                scan.files += damaged
        progress(len(scans))
    for scan in scans.values():
        common = Path(os.path.commonpath(scan.files)).relative_to(root)
        scan.places = [root / each for each in (*reversed(common.parents), common) if each.name]
    crowd = Counter(place for scan in scans.values() for place in scan.places)
    for scan in scans.values():
        scan.own_places = [place for place in scan.places if crowd[place] == 1]
    _hand_out(masks, scans.values())
    return list(scans.values()), masks


def _hand_out(masks: list[Path], scans: Iterable[Scan]) -> None:
    """A mask lies in a scan's own folder, or as CASE_lungs.nii.gz beside CASE.nii.gz."""
    homes = {home.with_name(name_of(home)): scan for scan in scans for home in scan.own_places[:1]}
    for mask in masks:
        match = _EDITED.fullmatch(name_of(mask)) or _OTHER_MASK.fullmatch(name_of(mask))
        places = [*mask.parents, *([mask.with_name(match[1])] if match and match[1] else [])]
        if scan := next(filter(None, map(homes.get, places)), None):
            scan.masks.append(mask)


def find_edits(scan: Scan, folder: Path | None) -> tuple[dict[str, Path], list[str]]:
    """Its edited masks by kind, and a warning for each other mask. `folder` holds its masks, if given."""
    edits: dict[str, Path] = {}
    unused = []
    for path in filter(lambda path: ".nii" in path.name.lower(), walk(folder) if folder else scan.masks):
        if match := _EDITED.fullmatch(name_of(path)):
            kind = match[2].lower().replace("lesions", "opacities")
            if edits.setdefault(kind, path) != path:
                raise ValueError(f"There are two masks of the {kind}: {edits[kind].name} and {path.name}.")
        elif _OTHER_MASK.fullmatch(name_of(path)):
            unused.append(f"{path.name} was not used: only masks named lungs, lobes or opacities are.")
    return edits, unused


def _on_disk(file: File) -> Path:
    return Path(str(file.root.filename)) if isinstance(file, zipfile.Path) else file
