"""Writing a result into a folder."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hilum.analysis.result import Analysis, Result
from hilum.analysis.stopwatch import stage
from hilum.imaging.volume import Labels
from hilum.reporting.concepts import KINDS, plugin_segments
from hilum.reporting.edition import Edition, Predecessor
from hilum.reporting.key_image import render_key_image
from hilum.reporting.overlays import draw_thumbnail
from hilum.reporting.pdf import build_encapsulated_pdf, render_pdf
from hilum.reporting.secondary_capture import build_secondary_capture
from hilum.reporting.seg import build_seg
from hilum.reporting.sr import build_sr
from hilum.reporting.summary import summarise

FILES = (
    "result.json",
    "key.png",
    "thumbnail.jpg",
    "key.dcm",
    "seg.dcm",
    "sr.dcm",
    "report.pdf",
    "pdf.dcm",
    *(f"{name}.nii.gz" for name in KINDS),
)


def write_outputs(
    result: Result,
    folder: str | os.PathLike[str],
    *,
    predecessor: Predecessor | None = None,
    nifti: bool = True,
    pdf: bool = False,
) -> dict[str, Any]:
    """Write every output of a result, `result.json` last, and return the contents of that file."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier run's masks must not sit beside this run's result.
    for path in (*(folder / name for name in FILES), *folder.glob("*.mask[0-9]*.nii.gz")):
        path.unlink(missing_ok=True)
    extra = {}
    if result.analysis:
        with stage("encode", result.seconds):
            extra = _write_analysis(result.analysis, folder, predecessor, nifti, pdf)
    summary = summarise(result) | extra
    (folder / "result.json").write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", "utf-8")
    return summary


def _write_analysis(
    analysis: Analysis, folder: Path, predecessor: Predecessor | None, nifti: bool, pdf: bool
) -> dict[str, Any]:
    stack = analysis.scan.stack
    edition = Edition(analysis, stack, predecessor) if stack else None
    tasks: list[Callable[[], object]] = []
    if edition:
        tasks.append(lambda: edition.save(build_seg(edition), folder / "seg.dcm"))
        tasks.append(lambda: edition.save(build_sr(edition), folder / "sr.dcm"))
    tasks.append(partial(_write_key_image, analysis, edition, folder))
    if pdf:
        tasks.append(partial(_write_pdf, analysis, edition, folder))
    if nifti:
        masks = {name: getattr(analysis.study.masks, name) for name in KINDS}
        masks |= {each.concept.value: each.mask.view(np.uint8) for each in plugin_segments(analysis.answers)}
        tasks += [
            partial(_write_mask, analysis, labels, folder / f"{name}.nii.gz")
            for name, labels in masks.items()
        ]
    with ThreadPoolExecutor(len(tasks)) as pool:
        for future in [pool.submit(task) for task in tasks]:
            future.result()
    return {"dicom": edition.summary(pdf=pdf)} if edition else {}


def _write_key_image(analysis: Analysis, edition: Edition | None, folder: Path) -> None:
    picture = render_key_image(analysis, replaces=bool(edition and edition.predecessor))
    picture.save(folder / "key.png", compress_level=1)
    draw_thumbnail(analysis.study).save(folder / "thumbnail.jpg", quality=85)
    if edition:
        edition.save(build_secondary_capture(edition, picture), folder / "key.dcm")


def _write_pdf(analysis: Analysis, edition: Edition | None, folder: Path) -> None:
    document = render_pdf(analysis, edition)
    (folder / "report.pdf").write_bytes(document)
    if edition:
        edition.save(build_encapsulated_pdf(edition, document), folder / "pdf.dcm")


def _write_mask(analysis: Analysis, labels: Labels, path: Path) -> None:
    from hilum.imaging.nifti import write_labels  # the node writes none, and need not load nibabel

    write_labels(path, labels, analysis.scan.grid, analysis.notice)
