"""Studies with chosen masks, for testing what follows the networks."""

import numpy as np

from hilum.analysis.coverage import Coverage
from hilum.analysis.installed import installed_plugins
from hilum.analysis.measurements import measure
from hilum.analysis.result import Analysis, Result, Status
from hilum.analysis.study import Study
from hilum.imaging.volume import Volume
from hilum.segmentation.masks import Masks
from tests.support.scans import decode

WHOLE = Coverage(apex_cut=False, base_cut=False, side_cut=False, lacking=None, much_missing=False, ml=5000)


def random_masks(shape, seed=0):
    random = np.random.default_rng(seed)
    lobes = random.integers(0, 6, shape, np.uint8)
    lobes[[0, len(lobes) // 2]] = 0
    return masks_of(lobes, random.integers(0, 3, shape, np.uint8))


def masks_of(lobes, opacities):
    return Masks(np.uint8([0, 1, 1, 2, 2, 2])[lobes], lobes, opacities * (lobes > 0))


def study_of(volume, masks, coverage=WHOLE):
    return Study(volume, masks, measure(volume, masks), coverage)


def study_with(percents, voxel_mm=1):
    """Five equal lobes, from left upper to right lower, with these shares of ground glass."""
    lobes = np.repeat(np.arange(1, 6, dtype=np.uint8), 1000).reshape(5, 10, 100)
    opacities = (np.arange(1000) < 10 * np.c_[percents]).astype(np.uint8).reshape(lobes.shape)
    volume = Volume(np.full(lobes.shape, -600, np.int16), np.diag([*[voxel_mm] * 3, 1]))
    return study_of(volume, masks_of(lobes, opacities))


def result_of(series, plugins=None, coverage=WHOLE, seed=0):
    scan = decode(series)
    study = study_of(scan.volume, random_masks(scan.volume.hu.shape, seed), coverage)
    answers = tuple(each.answer(study) for each in (installed_plugins() if plugins is None else plugins))
    features = {"original_firstorder_Mean": float(scan.volume.hu.mean())}
    analysis = Analysis(scan, study, features, answers, {"segmenter": "1", "radiomics": "1"})
    return Result(series, Status.ANALYSED, analysis=analysis)
