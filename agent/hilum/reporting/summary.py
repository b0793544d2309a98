"""A result as the contents of `result.json`."""

import hashlib
from dataclasses import asdict
from typing import Any

import numpy as np

from hilum import about
from hilum.analysis.findings import Answer
from hilum.analysis.measurements import Extent
from hilum.analysis.result import Analysis, Result
from hilum.imaging.series import DicomSeries


def summarise(result: Result) -> dict[str, Any]:
    first = result.series.first if isinstance(result.series, DicomSeries) else None
    summary: dict[str, Any] = {
        "status": result.status,
        "reason": result.reason,
        "priority": result.priority,
        "notice": f"{about.NOTICE} {about.SCOPE}",
        "series": result.series.name,
        "series_instance_uid": first and (first.series_instance_uid or None),
        "study_instance_uid": first and (first.study_instance_uid or None),
        "lung_ml": None,
        "opacity_percent": None,
        "findings": {},
    }
    if result.analysis:
        analysis = result.analysis
        shadow = {answer.plugin: _finding(answer, analysis) for answer in analysis.shadow}
        summary |= describe(analysis) | {"clinical": dict(analysis.study.clinical), "shadow": shadow}
    return summary | {"seconds": result.seconds}


def describe(analysis: Analysis) -> dict[str, Any]:
    """All that shapes what is sent."""
    measured, coverage, review = analysis.study.measurements, analysis.study.coverage, analysis.review
    total = _extent(measured.total)
    return {
        "lung_ml": total.pop("ml"),
        **total,
        "incomplete": not coverage.complete,
        "doubtful": bool(analysis.study.masks.doubts),
        "reach": asdict(coverage.reach),
        "warnings": analysis.warnings,
        "findings": {answer.plugin: _finding(answer, analysis) for answer in analysis.answers},
        "priority": analysis.priority,
        "priority_reasons": analysis.verdict[1],
        "lungs": {lung.name.lower(): _extent(extent) for lung, extent in measured.lungs.items()},
        "lobes": {lobe.name.lower(): _extent(extent) for lobe, extent in measured.lobes.items()},
        "hu_bands": {band: round(percent, 3) for band, percent in measured.hu_bands.items()},
        "infected_lobes": measured.infected_lobes,
        "lesion_count": measured.lesion_count,
        "prior": analysis.prior and asdict(analysis.prior),
        "review": review and {name: getattr(review, name) for name in ("verdict", "reader", "at", "dice")},
        "radiomics": analysis.radiomics,
        "versions": analysis.versions,
    }


def _extent(extent: Extent) -> dict[str, float | None]:
    names = ("ml", "opacity_percent", "opacity_ml", "ground_glass_ml", "consolidation_ml", "mean_hu")
    values = {name: getattr(extent, name) for name in names}
    return {name: value and round(value, 3) for name, value in values.items()}


def _finding(answer: Answer, analysis: Analysis) -> dict[str, Any]:
    if (finding := answer.finding) is None:
        return {"version": answer.version, "error": answer.error}
    masks = {
        name: {
            "ml": round(np.count_nonzero(mask) * analysis.study.volume.voxel_ml, 3),
            "digest": hashlib.sha256(np.packbits(mask).tobytes()).hexdigest()[:16],
        }
        for name, mask in finding.masks.items()
    }
    return ({"masks": masks} if masks else {}) | finding.values() | {"version": answer.version}
