"""`extract`: each case is analysed once, and kept beside the table so that a later run can go on."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from hilum import about
from hilum.analysis.extraction import AUTOMATIC, EDITED_COLUMN, PROVENANCE_COLUMN, Extraction, Provenance
from hilum.analysis.pipeline import load_segmenter
from hilum.analysis.result import Status
from hilum.cohort import labels as sheets
from hilum.cohort.runner import run_cases
from hilum.cohort.scans import Scan, find_edits, find_scans
from hilum.cohort.table import FORMATS, carried, write_table
from hilum.modelling.recipe import Recipe, load_recipe
from hilum.node import durable
from hilum.node.cohort_jobs import Extracted, Order
from hilum.node.settings import load_settings
from hilum.sheets.ids import match_ids
from hilum.sheets.writing import write_rows

CORES_PER_WORKER, GB_PER_WORKER = 2, 4

type Source = str | os.PathLike[str]


@dataclass(frozen=True)
class Summary:
    """`left_out` has the id, status and reason of each case that is not in the table."""

    extracted: int
    reused: int
    edited: int
    warned: int
    unlabelled: int
    unused_masks: list[Path]
    left_out: list[tuple[str, Status, str]]


@dataclass
class _Case:
    id: str
    scans: list[Scan]
    edits: dict[str, Path] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    kept: Path | None = None
    refusal: Extracted | None = None

    def order(self, provenance: Provenance) -> Order:
        (scan,) = self.scans
        return Order(
            files=tuple(map(Path, scan.files)), study=scan.study, edits=self.edits, provenance=provenance
        )


def extract(
    cohort: Source,
    *,
    out: Source,
    recipe: Source | Recipe | Extraction = "diagnosis",
    labels: Source | None = None,
    id: str | None = None,
    masks: Source | None = None,
    automatic: bool = False,
    jobs: int | None = None,
    broker: str | None = None,
    data: Source | None = None,
    device: str | None = None,
    segmenter: str | None = None,
    progress: Callable[[str, int, int], object] = lambda *_: None,
) -> Summary:
    """As `hilum extract`. A case that fails is listed, and stops no other."""
    root, table = Path(cohort).absolute(), Path(out).absolute()
    failures, store = table.with_suffix(".failed.csv"), table.with_name(f".{table.stem}.cases")
    sheet = Path(labels) if labels else root if root.is_file() else sheets.find_sheet(root, (table, failures))
    root = root.parent if root.is_file() else root
    _check_output(table, sheet)
    extraction = recipe if isinstance(recipe, Extraction) else load_recipe(recipe).extract.resolve()
    labelled = sheets.read_labels(sheet, id) if sheet else None
    for column in labelled[0].columns if labelled else ():
        if column.name.startswith(("hilum_", AUTOMATIC)) or (
            extraction.makes(column.name) and "_original_" in column.name
        ):
            raise ValueError(f"{sheet} holds results already, in {column.name}. Give a sheet of labels only.")
    settings = load_settings(broker=broker, data=data, device=device, segmenter=segmenter)
    settings = (
        settings if broker else settings.model_copy(update={"broker": None})
    )  # a node's workers only if asked
    provenance = Provenance.of(
        extraction, load_segmenter(settings.segmenter, "cpu" if broker else settings.device).version
    )

    scans, drawn = find_scans(root, lambda found: progress("Finding scans", found, found + 1))
    if not scans:
        raise ValueError(f"There is no DICOM or NIfTI scan in {root}.")
    if labelled:
        cases = list(map(_Case, labelled[1].texts, sheets.scans_of_rows(*labelled, scans, root), strict=True))
    else:
        cases = [_Case(name, [scan]) for name, scan in zip(sheets.own_ids(scans, root), scans, strict=True)]
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    for case, folder in zip(cases, _mask_folders(cases, masks), strict=True):
        _prepare(case, folder, automatic or bool(masks and not folder), provenance, store)

    due = [case for case in cases if case.kept and not case.kept.exists()]
    earlier = {case.id for case in cases} - {case.id for case in due}
    if due:
        progress("Extracting", 0, len(due))
        settings = settings.model_copy(update={"workers": min(len(due), jobs or _default_workers())})
        for done, (case, result) in enumerate(
            run_cases(((each, each.order(provenance)) for each in due), settings), 1
        ):
            if case.kept and result.status != Status.FAILED:
                durable.write_whole(case.kept, result.model_dump_json())
            else:
                case.refusal = result
            progress("Extracting", done, len(due))

    features = _features(cases)
    left_out = [(case.id, case.refusal.status, case.refusal.reason) for case in cases if case.refusal]
    failures.unlink(missing_ok=True)
    if left_out:
        with failures.open("w", encoding="utf-8", newline="") as file:
            write_rows(("id", "status", "reason"), left_out, file)
    rows = [row for row, case in enumerate(cases) if not case.refusal]
    good = [cases[row] for row in rows]
    if good:
        columns = {each.name: carried(each) for each in labelled[0].take(rows).columns} if labelled else {}
        columns[labelled[1].name if labelled else "id"] = np.array([case.id for case in good], object)
        write_table(
            columns | _notes(good, provenance) | {name: each[rows] for name, each in features.items()}, table
        )
    unlabelled = len(scans) - sum(len(case.scans) for case in cases)
    edited, warned = (sum(bool(getattr(case, name)) for case in good) for name in ("edits", "warnings"))
    reused = sum(case.id in earlier for case in good)
    unused = (
        [] if automatic or masks else sorted(set(drawn).difference(*(each.edits.values() for each in cases)))
    )
    return Summary(len(good), reused, edited, warned, unlabelled, unused, left_out)


def _check_output(table: Path, sheet: Path | None) -> None:
    if table.suffix.lower() not in FORMATS or table.is_dir():
        raise ValueError(f"--out must be a file that ends in {' or '.join(FORMATS)}, not {table.name}.")
    if sheet and table.resolve() == sheet.resolve():
        raise ValueError(f"{sheet} is the label sheet. Choose another file for --out.")
    if table.suffix.lower() == ".parquet":
        import_module("pyarrow")  # fails now, and not hours later


def _mask_folders(cases: Sequence[_Case], masks: Source | None) -> list[Path | None]:
    folders = [path for path in Path(masks).absolute().iterdir() if path.is_dir()] if masks else []
    places = match_ids([case.id for case in cases], [folder.name for folder in folders])
    if masks and all(place is None for place in places):
        raise ValueError(f"{masks} has no folder that is named after a case.")
    return [None if place is None else folders[place] for place in places]


def _prepare(case: _Case, masks: Path | None, automatic: bool, provenance: Provenance, store: Path) -> None:
    """Its place in the store is named after all that shapes its features."""
    try:
        if len(case.scans) != 1:
            many = f"{len(case.scans)} scans have this id. Give each a row, by folder or accession number."
            raise ValueError(
                many if case.scans else "No folder, file, accession number or patient id has this id."
            )
        if not automatic:
            case.edits, case.warnings = find_edits(case.scans[0], masks)
        order = case.order(provenance)
        files = [
            (status.st_size, status.st_mtime_ns)
            for status in map(Path.stat, (*order.files, *order.edits.values()))
        ]
        case.kept = (
            store / f"{hashlib.sha256(ascii((order.model_dump(), files)).encode()).hexdigest()[:32]}.json"
        )
    except (ValueError, OSError) as error:
        case.refusal = Extracted(status=Status.FAILED, reason=str(error))


def _features(cases: Sequence[_Case]) -> dict[str, Any]:
    """From the store, which also has the cases' warnings and why some were declined."""
    features: dict[str, Any] = defaultdict(lambda: np.full(len(cases), np.nan))
    for row, case in enumerate(cases):
        if case.kept and not case.refusal:
            result = Extracted.model_validate_json(case.kept.read_bytes())
            case.warnings += result.warnings
            case.refusal = result if result.status != Status.ANALYSED else None
            for name, value in result.features.items():
                features[name][row] = value
    return features


def _notes(cases: Sequence[_Case], provenance: Provenance) -> dict[str, Any]:
    notes = {
        "hilum_patient": _patients(cases),
        EDITED_COLUMN: [" ".join(sorted(case.edits)) for case in cases],
        "hilum_warnings": [" ".join(case.warnings) for case in cases],
        "hilum_notice": [about.NOTICE] * len(cases),
        PROVENANCE_COLUMN: [provenance.model_dump_json()] * len(cases),
    }
    return {name: np.array(texts, object) for name, texts in notes.items()}


def _patients(cases: Sequence[_Case]) -> list[str]:
    """For each case, the id of its patient's first case. An identity that most share is an anonymiser's."""
    identities = [case.scans[0].patient for case in cases]
    counts, first = Counter(identities), dict[tuple[str, ...], str]()
    return [
        first.setdefault(who, case.id) if who[0] and counts[who] <= max(2, len(cases) // 2) else case.id
        for case, who in zip(cases, identities, strict=True)
    ]


def _default_workers() -> int:
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30
    return max(1, min(-(-(os.process_cpu_count() or 1) // CORES_PER_WORKER), gigabytes // GB_PER_WORKER))
