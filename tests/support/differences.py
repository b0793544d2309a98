"""How far two analyses of one series lie apart."""

from dataclasses import dataclass

import numpy as np

from hilum import Lobe, Lung, Result
from hilum.segmentation.masks import Opacity
from hilum.segmentation.overlap import dice


@dataclass(frozen=True)
class Differences:
    """Each is the worst over labels, lobes or features."""

    voxels: int  # with any other label
    lung_dice: float
    lobe_dice: float
    opacity_dice: float
    percent_points: float
    feature_share: float
    feature: str
    probability: float
    same_verdicts: bool

    @classmethod
    def between(cls, one: Result, other: Result) -> Differences:
        first, second = one.analysis, other.analysis
        a, b = first.study.masks, second.study.masks
        shares = {
            name: abs(second.radiomics[name] - value) / (abs(value) or 1)
            for name, value in first.radiomics.items()
        }
        return cls(
            voxels=int(np.count_nonzero((a.lobes != b.lobes) | (a.opacities != b.opacities))),
            lung_dice=_least_dice(a.lungs, b.lungs, Lung),
            lobe_dice=_least_dice(a.lobes, b.lobes, Lobe),
            opacity_dice=_least_dice(a.opacities, b.opacities, Opacity),
            percent_points=float(np.abs(_percents(one) - _percents(other)).max()),
            feature_share=max(shares.values()),
            feature=max(shares, key=shares.get),
            probability=max(
                abs((finding.probability or 0) - (other.findings[name].probability or 0))
                for name, finding in one.findings.items()
            ),
            same_verdicts=_verdicts(one) == _verdicts(other),
        )


def _least_dice(one, other, labels):
    return min(
        1.0 if np.array_equal(a := one == n, b := other == n) else dice(a, b) for n in map(int, labels)
    )


def _percents(result):
    measured = result.analysis.study.measurements
    return np.array([extent.opacity_percent or 0 for extent in (measured.total, *measured.lobes.values())])


def _verdicts(result):
    """All but the continuous values, which are compared apart."""
    findings = {
        name: (
            finding.flag,
            finding.urgent,
            finding.abstains,
            [
                each.value
                for each in (finding, *finding.details.values())
                if not isinstance(each.value, float)
            ],
        )
        for name, finding in result.findings.items()
    }
    return result.priority, result.analysis.study.masks.doubts, findings
