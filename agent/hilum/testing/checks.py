"""The plugin contract, as checks that run."""

import hashlib
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import highdicom as hd
import numpy as np

from hilum.analysis.findings import Answer, Finding
from hilum.analysis.plugins import Plugin, Wants, in_words
from hilum.analysis.result import Analysis, Result, Status
from hilum.analysis.study import Study
from hilum.imaging.discovery import find_series
from hilum.phantom import CLINICAL
from hilum.phantom.series import ct_series, save_series
from hilum.reporting.outputs import write_outputs
from hilum.testing.studies import phantom_study


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


class _BreachError(Exception):
    pass


def check_plugin(plugin: Plugin, settings: Mapping[str, Any] | None = None) -> None:
    """Raises AssertionError, which names each check that failed."""
    if failed := [f"{each.name}: {each.detail}" for each in run_checks(plugin, settings) if not each.passed]:
        raise AssertionError("\n".join([f"The plugin {plugin.name} breaks the contract.", *failed]))


def run_checks(plugin: Plugin, settings: Mapping[str, Any] | None = None) -> Iterator[Check]:
    """In this process. The plugin gets the synthetic chest, whatever series it wants."""
    checks = _Checks(replace(plugin, series=Wants(), options=settings or plugin.options))
    steps = {
        "valid finding": checks.valid,
        "input left untouched": checks.untouched,
        "repeatable": checks.repeatable,
        "clear lungs": checks.clear,
        "one lung": checks.one_lung,
        "valid SR and SEG": checks.reported,
        "time": checks.quick,
    }
    for place, (name, step) in enumerate(steps.items()):
        try:
            yield Check(name, True, step())
        except (Exception, SystemExit) as error:
            yield Check(name, False, str(error) if isinstance(error, _BreachError) else in_words(error))
            if place == 0:  # the others need its finding
                return


class _Checks:
    finding: Finding

    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self._study = plugin, phantom_study(clinical=CLINICAL)
        self._before, self._seconds = _digest(self._study), 0.0

    def valid(self) -> str:
        self.finding = self._plugin(self._study)
        advice = "" if self.finding.basis else ". It names no basis, which readers need"
        return f"{self.finding.label}: {self.finding.text}{advice}"

    def untouched(self) -> str:
        if _digest(self._study) != self._before:
            raise _BreachError("it changed the study, which other plugins share")
        return "the study is as it was"

    def repeatable(self) -> str:
        study, start = phantom_study(clinical=CLINICAL), time.perf_counter()
        again, first = self._plugin(study), self.finding
        self._seconds = time.perf_counter() - start
        masks = again.masks.keys() == first.masks.keys() and all(
            np.array_equal(mask, first.masks[name]) for name, mask in again.masks.items()
        )
        if again != first or not masks:
            raise _BreachError(
                "a second run gave another finding, so every retry would make new DICOM objects"
            )
        return "a second run gave the same finding"

    def clear(self) -> str:
        finding = self._plugin(phantom_study(()))
        if finding.flag:
            raise _BreachError(f"it flags lungs with nothing in them: {finding.text}")
        return f"{finding.text}, with no flag"

    def one_lung(self) -> str:
        return self._plugin(phantom_study(one_lung=True)).text

    def reported(self) -> str:
        study, plugin = phantom_study(), self._plugin
        with tempfile.TemporaryDirectory() as folder:
            (series,) = find_series(save_series(ct_series(study.hu, study.volume.affine), Path(folder, "ct")))
            answers, versions = (
                (Answer(plugin.name, plugin.version, self.finding),),
                {"segmenter": "0", "radiomics": "0"},
            )
            analysis = Analysis(series.decoders()[0](), study, {}, answers, versions)
            write_outputs(Result(series, Status.ANALYSED, analysis=analysis), folder, nifti=False)
            report, seg = hd.sr.srread(Path(folder, "sr.dcm")), hd.seg.segread(Path(folder, "seg.dcm"))
        items = hd.sr.utils.find_content_items(report, recursive=True)
        if not any(item.name.value == plugin.name for item in items):
            raise _BreachError("its finding is not in the SR")
        if lost := [name for name in self.finding.masks if not seg.get_segment_numbers(segment_label=name)]:
            raise _BreachError(f"its mask {lost[0]!r} is not in the SEG")
        return f"its finding and {len(self.finding.masks)} masks were read back"

    def quick(self) -> str:
        if self._seconds > self._plugin.seconds:
            raise _BreachError(
                f"it took {self._seconds:.1f} s, and is stopped after {self._plugin.seconds:g}"
            )
        return (
            f"{self._seconds:.2f} s of its {self._plugin.seconds:g}; a thin-slice CT has 30 times the voxels"
        )


def _digest(study: Study) -> str:
    arrays = (
        study.hu,
        study.masks.lungs,
        study.masks.lobes,
        study.masks.opacities,
        study.volume.affine,
        study.lungs.mask,
    )
    plain = repr(study.parts()[2:]).encode()
    return hashlib.sha256(plain + b"".join(each.tobytes() for each in arrays)).hexdigest()
