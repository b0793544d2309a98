"""Studies with chosen masks, for testing what follows the networks."""

import numpy as np

from hilum.analysis.coverage import Coverage
from hilum.analysis.measurements import measure
from hilum.analysis.plugins import installed_plugins
from hilum.analysis.result import Analysis, Result, Status
from hilum.analysis.study import Study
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


def result_of(series, plugins=None, coverage=WHOLE, seed=0):
    scan = decode(series)
    study = study_of(scan.volume, random_masks(scan.volume.hu.shape, seed), coverage)
    answers = tuple(each.answer(study) for each in (installed_plugins() if plugins is None else plugins))
    features = {"original_firstorder_Mean": float(scan.volume.hu.mean())}
    analysis = Analysis(scan, study, features, answers, {"segmenter": "1", "radiomics": "1"})
    return Result(series, Status.ANALYSED, analysis=analysis)
