"""Estimates about the scan itself: contrast in the blood, noise and breathing."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lung

# Unenhanced blood has about 45 HU. Less is asked of it where the header names an agent.
ENHANCED_HU = {False: 100, True: 75}
SAMPLED_SLICES = 9
PROFILE_MM = 5


@dataclass(frozen=True)
class Artefacts:
    """`breathing` is how much the lungs' section swells and shrinks from slice to slice, over its largest."""

    noise_hu: float
    breathing: float


def find_artefacts(volume: Volume, lungs: Labels) -> Artefacts:
    area = _areas(lungs)
    inside = np.flatnonzero(area)
    if not len(inside):
        return Artefacts(0, 0)
    slices = inside[np.linspace(0.2 * len(inside), 0.8 * len(inside), SAMPLED_SLICES).astype(int)]
    steps = np.diff(volume.hu[slices].astype(np.float32), axis=2)[lungs[slices, :, 1:] > 0]
    profile = area[:: max(1, round(PROFILE_MM / volume.spacing[0]))]
    # Still lungs widen once and narrow once.
    extra = np.abs(np.diff(profile, prepend=0, append=0)).sum() / max(1, profile.max()) - 2
    return Artefacts(float(1.4826 * np.median(np.abs(steps)) / np.sqrt(2)), max(0.0, float(extra)))


def blood_hu(volume: Volume, lungs: Labels) -> float | None:
    """The upper quartile between the lungs, in front of the spine. None without two lungs."""
    inside = np.flatnonzero(_areas(lungs))
    values = []
    for z in (
        inside[np.linspace(0.35 * len(inside), 0.7 * len(inside), SAMPLED_SLICES).astype(int)]
        if len(inside)
        else ()
    ):
        plane = lungs[z]
        rows = np.flatnonzero(plane.any(axis=1))
        front = slice(*(rows[0] + np.array([0.15, 0.55]) * (rows[-1] - rows[0])).astype(int))
        past_right = np.maximum.accumulate(plane[front] == Lung.RIGHT, axis=1)
        before_left = np.maximum.accumulate(plane[front, ::-1] == Lung.LEFT, axis=1)[:, ::-1]
        smooth = ndimage.uniform_filter(
            volume.hu[z, front], [max(1, round(6 / mm)) for mm in volume.spacing[1:]]
        )
        values += smooth[past_right & before_left & (plane[front] == 0) & (smooth > 0)].tolist()
    return float(np.percentile(values, 75)) if values else None


def _areas(lungs: Labels) -> np.typing.NDArray[np.int64]:
    return np.array([np.count_nonzero(plane) for plane in lungs[:, ::2, ::2]])
