"""`analyse`: the one function from a series to its result."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from hilum import about, radiomics
from hilum.analysis import change, selection
from hilum.analysis.coverage import Coverage, assess_coverage
from hilum.analysis.fallback import or_on_cpu
from hilum.analysis.findings import Answer, Finding
from hilum.analysis.installed import installed_plugins
from hilum.analysis.measurements import measure
from hilum.analysis.plugins import Plugin
from hilum.analysis.priority import Rule
from hilum.analysis.result import CHILD, Analysis, Result, Status
from hilum.analysis.review import Review
from hilum.analysis.stopwatch import Progress, stage
from hilum.analysis.study import Acquisition, Study
from hilum.clinical.quantities import MAX_AGE, checked
from hilum.imaging.discovery import find_series, group_by_study
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.pixels import check_hounsfield
from hilum.imaging.preference import SHARP, SOFT, sharpness
from hilum.imaging.series import DamagedFile, DicomSeries, Scan, Series
from hilum.imaging.volume import Volume
from hilum.segmentation import registry
from hilum.segmentation.masks import Masks
from hilum.segmentation.overlap import dice

PLUGINS_SECONDS = 300  # none starts after this, so that the worker's own limit is never reached
MISMATCH = "The clinical values contradict the header's age or sex. They may be another patient's: not used."

load_segmenter = cache(registry.load_segmenter)


def analyse(
    series: Series | str | os.PathLike[str],
    *,
    device: str = "auto",
    segmenter: str = registry.DEFAULT,
    plugins: Sequence[Plugin] | None = None,
    clinical: Mapping[str, float] | None = None,
    rule: Rule | None = None,
    prior: change.Prior | None = None,
    review: Review | None = None,
    progress: Progress | None = None,
) -> Result:
    """Segment, measure and assess a series, or the best series of the one study at a path.

    Input that is unsuitable or damaged gives a result that says so. `plugins` defaults to all that are
    installed. `clinical` adds to the header's age and sex. `prior` is an earlier scan to compare with, and
    `review` a reader's verdict and masks. `progress` is called with the name of each stage as it begins.
    """
    choices: dict[str, Any] = {
        "device": device,
        "segmenter": segmenter,
        "clinical": checked(clinical or {}),
        "progress": progress,
    }
    if isinstance(series, str | os.PathLike):
        run = partial(analyse, plugins=plugins, rule=rule, prior=prior, review=review, **choices)
        return analyse_study(_one_study(series), run)[0]

    result = examine(series, **choices)
    if not (analysis := result.analysis):
        return result
    if review:
        with stage("measure", result.seconds, progress):
            analysis = _reviewed(analysis, review)
    with stage("radiomics", result.seconds, progress):
        features = analysis.study.lungs.radiomics()
    with stage("plugins", result.seconds, progress):
        chosen, deadline = (
            installed_plugins() if plugins is None else plugins,
            time.monotonic() + PLUGINS_SECONDS,
        )
        # Those that cannot hang go first, and those in shadow last.
        order = sorted(chosen, key=lambda each: (each.shadow, "seconds" in each.takes))
        answers = sorted((_answer(each, analysis, deadline) for each in order), key=lambda each: each.plugin)
    sent, shadow = (tuple(each for each in answers if each.shadow == kind) for kind in (False, True))
    if prior and not analysis.is_child:
        sent, analysis = (*sent, change.since(prior, analysis.study)), replace(analysis, prior=prior)
    return replace(
        result,
        analysis=replace(analysis, radiomics=features, answers=sent, shadow=shadow, rule=rule or Rule()),
    )


def _reviewed(analysis: Analysis, review: Review) -> Analysis:
    if not review.masks:
        return replace(analysis, review=review)
    from hilum.analysis.edits import redrawn  # it imports nibabel

    with np.load(review.masks) as drawn:
        study = redrawn(analysis.study, dict(drawn))
    overlap = dice(study.opacities.mask, analysis.study.opacities.mask)
    return replace(analysis, study=study, review=replace(review, dice=round(overlap, 4)))


def _answer(plugin: Plugin, analysis: Analysis, deadline: float) -> Answer:
    if time.monotonic() > deadline:
        error = f"the plugins before it took all of their {PLUGINS_SECONDS} s"
        return Answer(plugin.name, plugin.version, error=error, shadow=plugin.shadow)
    if not analysis.is_child:
        return plugin.answer(analysis.study)
    finding = Finding(
        plugin.name, "not assessed", basis="Rule on the intended use", reasons=(CHILD,), abstains=True
    )
    return Answer(plugin.name, plugin.version, finding, shadow=plugin.shadow)


def examine(
    series: Series,
    *,
    device: str,
    segmenter: str,
    clinical: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Result:
    """The first part of `analyse`: as far as the measurements, with no radiomics and no findings."""

    def segment(volume: Volume) -> Masks:  # loads late: a series that its headers rule out needs no torch
        return or_on_cpu(device, lambda name: load_segmenter(segmenter, name).segment(volume))

    seconds: dict[str, float] = {}
    try:
        scan, masks, coverage = _find_chest(series, segment, seconds, progress)
    except DeclinedError as error:
        return Result(series, Status.DECLINED, str(error), seconds=seconds)
    except UnreadableError as error:
        return Result(series, Status.FAILED, str(error), seconds=seconds)

    version = or_on_cpu(device, partial(load_segmenter, segmenter)).version
    with stage("measure", seconds, progress):
        acquisition, known = _from_header(scan)
        if _contradict(known, clinical or {}):
            clinical, scan = {}, replace(scan, notes=(*scan.notes, MISMATCH))
        measured = measure(scan.volume, masks)
        study = Study(
            scan.volume,
            masks,
            measured,
            coverage,
            device,
            version,
            acquisition,
            {**(clinical or {}), **known},
        )
    versions = {"hilum": about.VERSION, "segmenter": version, "radiomics": radiomics.VERSION}
    return Result(series, Status.ANALYSED, None, Analysis(scan, study, {}, (), versions), seconds)


def _from_header(scan: Scan) -> tuple[Acquisition | None, dict[str, float]]:
    if not (stack := scan.stack):
        return None, {}
    instance = stack.slices[0].instance
    kernels: dict[int, Any] = {SOFT: "soft", SHARP: "sharp"}
    thickness = max(stack.thickness_mm, stack.step_mm)
    known = {
        "age": instance.age_years,
        "male": {"M": 1.0, "MALE": 1.0, "F": 0.0, "FEMALE": 0.0}.get(instance.sex),
    }
    plausible = {name: value for name, value in known.items() if value is not None and value <= MAX_AGE}
    return Acquisition(
        thickness, kernels.get(sharpness(stack.middle.kernel)), instance.contrast_agent
    ), plausible


def _contradict(header: Mapping[str, float], given: Mapping[str, float]) -> bool:
    slack = {"age": 2, "male": 0}
    return any(abs(value - given.get(name, value)) > slack[name] for name, value in header.items())


def _find_chest(
    series: Series, segment: Callable[[Volume], Masks], seconds: dict[str, float], progress: Progress | None
) -> tuple[Scan, Masks, Coverage]:
    """Of the volumes in a series (nearly always one), the one that shows the lungs best."""
    refusals: list[DeclinedError] = []

    def chests() -> Iterator[tuple[Scan, Masks, Coverage]]:
        for decode in series.decoders():
            try:
                with stage("decode", seconds, progress):
                    scan = decode()
                    check_hounsfield(scan.volume)
                with stage("segment", seconds, progress):
                    masks = segment(scan.volume)
                    coverage = _coverage(scan, masks)
            except DeclinedError as refusal:
                refusals.append(refusal.with_traceback(None))
            else:
                yield scan, masks, coverage

    if chest := selection.choose(chests(), lambda each: each[2].reach):
        return chest
    raise refusals[0]


def _coverage(scan: Scan, masks: Masks) -> Coverage:
    """A section of a faulty series will do only if the fault lies beyond the lungs."""
    if not (breach := scan.stack and scan.stack.breach):
        return assess_coverage(scan.volume, masks)
    with suppress(DeclinedError):
        coverage = assess_coverage(scan.volume, masks)
        if not ((breach.below and coverage.base_cut) or (breach.above and coverage.apex_cut)):
            return coverage
    raise DeclinedError(breach.reason)


def _one_study(path: str | os.PathLike[str]) -> list[Series]:
    found = find_series(path)
    studies = group_by_study([each for each in found if not isinstance(each, DamagedFile)] or found[:1])
    if len(studies) != 1:
        raise ValueError(
            f"{os.fspath(path)} holds {len(studies)} studies, not one. "
            "Call analyse on each series that find_series returns."
        )
    return studies[0]


def analyse_study(series: Sequence[Series], run: Callable[[Series], Result]) -> list[Result]:
    """A result for every series of one study: the chosen one first, then why each other was not."""
    ranked = selection.rank(each for each in series if isinstance(each, DicomSeries) and not each.refusal)
    refused: dict[Series, Result] = {}

    def attempts() -> Iterator[Result]:
        for each in ranked:
            result = run(each)
            if result.analysis is None:
                refused[each] = result
            yield result

    chosen = selection.choose(attempts(), lambda result: result.reach)
    results = [chosen] if chosen else []
    for each in ranked:
        if each in refused:
            results.append(refused[each])
        elif chosen and each is not chosen.series and isinstance(chosen.series, DicomSeries):
            results.append(Result(each, Status.DECLINED, selection.passed_over(each, chosen.series)))
    return results + [run(each) for each in series if each not in ranked]
