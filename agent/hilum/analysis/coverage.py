"""What the pixels say: is this a chest, and how much of the lungs does it hold? All limits are rules."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hilum.analysis.selection import Reach
from hilum.imaging.errors import DeclinedError
from hilum.imaging.pixels import AIR_BELOW_HU
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Lung, Masks

MIN_LUNG_ML = 150
EMPTY_HU = -975  # even severe emphysema is denser
MIN_TEXTURE_HU = 60  # vessels lift real lung by far more
CUT_CM2 = 3.0  # more lung than this in an end slice means that the lung goes on
MIN_CUT_HEIGHT_MM = 80
ABDOMEN_LUNG_MM, ABDOMEN_BELOW_MM = 150, 80
SHORT_LUNG_MM = 150
TAPER_MM = 130  # over about this length, a lung narrows from its widest to its tip
MUCH_MISSING = 0.1
SIDE_CUT_CM2, MUCH_SIDE_CUT_CM2 = 10, 150
# Of 309 public lobe maps, over 95% lie within these shares of both lungs.
MIN_LUNG_SHARE = {Lung.LEFT: 0.33, Lung.RIGHT: 0.40}
MIN_LOBE_SHARE = dict.fromkeys(Lobe, 0.07) | {Lobe.RIGHT_MIDDLE: 0.035}


@dataclass(frozen=True)
class Coverage:
    apex_cut: bool
    base_cut: bool
    side_cut: bool
    lacking: str | None  # a lung or lobe; the networks can miss one that holds no air
    much_missing: bool
    ml: float

    @property
    def complete(self) -> bool:
        return not (self.apex_cut or self.base_cut or self.side_cut or self.lacking)

    @property
    def reach(self) -> Reach:
        return Reach(not (self.apex_cut or self.base_cut), self.complete, self.much_missing, round(self.ml))

    @property
    def warning(self) -> str | None:
        if self.complete:
            return None
        cuts = {"apices": self.apex_cut, "bases": self.base_cut, "sides": self.side_cut}
        faults = []
        if parts := " and ".join(name for name, cut in cuts.items() if cut):
            faults.append(f"the lung {parts} are cut off")
        if self.lacking:
            faults.append(f"part of the {self.lacking} was not found (out of view, airless or resected)")
        elif self.much_missing:
            faults.append("much of the lungs is missing")
        return f"Incomplete: {'; '.join(faults)}. Figures cover the visible lung only."


def assess_coverage(volume: Volume, masks: Masks) -> Coverage:
    """Raises `DeclinedError` unless the volume is a chest."""
    step, row_mm, column_mm = volume.spacing
    lungs = masks.lungs
    voxels = np.array([np.count_nonzero(plane) for plane in lungs])
    if voxels.sum() * volume.voxel_ml < MIN_LUNG_ML:
        raise DeclinedError("No lungs were found: it is not a chest CT.")
    _check_parenchyma(volume, lungs, int(voxels.argmax()))

    area = voxels * row_mm * column_mm / 100
    present = np.flatnonzero(area > CUT_CM2)
    height, below = len(present) * step, present[0] * step
    base_cut, apex_cut = bool(area[0] > CUT_CM2), bool(area[-1] > CUT_CM2)
    abdomen = height < ABDOMEN_LUNG_MM and below > ABDOMEN_BELOW_MM
    if apex_cut and not base_cut and (abdomen or height < MIN_CUT_HEIGHT_MM):
        raise DeclinedError(
            f"It holds only the lung bases ({height:.0f} mm of lung): an abdomen, not a chest."
        )
    if height < MIN_CUT_HEIGHT_MM:
        part = "the lung apices" if base_cut and not apex_cut else "a short stretch of lung"
        raise DeclinedError(f"It holds only {part} ({height:.0f} mm): it is not a chest CT.")

    # Beyond a cut, take the lung to taper evenly to its tip.
    missing = sum(area[end] ** 2 / area.max() * TAPER_MM / 2 for end in (0, -1))
    short = (apex_cut or base_cut) and height < SHORT_LUNG_MM
    side_cut = _side_cut_cm2(volume, lungs)
    much = missing > MUCH_MISSING * area.sum() * step or short or side_cut > MUCH_SIDE_CUT_CM2
    lacking = None if much else _lacking(masks.lobes)
    ml = float(voxels.sum() * volume.voxel_ml)
    return Coverage(apex_cut, base_cut, side_cut > SIDE_CUT_CM2, lacking, bool(much or lacking), ml)


def _lacking(lobes: Labels) -> str | None:
    counts = np.bincount(lobes[:, ::3, ::3].ravel(), minlength=len(Lobe) + 1)
    shares = {lobe: counts[lobe] / counts[1:].sum() for lobe in Lobe}
    for lung, least in MIN_LUNG_SHARE.items():
        if sum(share for lobe, share in shares.items() if lobe.lung is lung) < least:
            return f"{lung.name.lower()} lung"
    for lobe, share in shares.items():
        if share < MIN_LOBE_SHARE[lobe]:
            return f"{lobe.name.lower().replace('_', ' ')} lobe"
    return None


def _check_parenchyma(volume: Volume, lungs: Labels, widest: int) -> None:
    """A test object can have lung-shaped cavities, but they are empty or of one material."""
    window = [max(1, round(3 / mm)) for mm in volume.spacing[1:]]
    inner = ndimage.minimum_filter(lungs[widest], [3 * size for size in window]) > 0
    values = ndimage.uniform_filter(volume.hu[widest].astype(np.float32), window)[inner]
    if len(values) == 0:
        raise DeclinedError("No lungs were found: it is not a chest CT.")
    low, median, high = np.percentile(values, [0.5, 50, 97])  # a few solid inserts are not vessels
    if median < EMPTY_HU:
        raise DeclinedError(f"Its cavities hold plain air ({median:.0f} HU), not lung: a test object.")
    if high - low < MIN_TEXTURE_HU:
        raise DeclinedError("Its cavities hold one even material without vessels, not lung: a test object.")


def _side_cut_cm2(volume: Volume, lungs: Labels) -> float:
    """The area over which the lungs meet the edge of the field of view, be it square or round."""
    step, row_mm, column_mm = volume.spacing
    constant = np.ptp(volume.hu[:: max(1, len(lungs) // 8)], axis=0) == 0
    padding = np.pad(constant & (volume.hu[0] < AIR_BELOW_HU), 1, constant_values=True)
    regions, _ = ndimage.label(padding & ~np.pad(lungs.max(axis=0) > 0, 1))
    depth = 3  # pixels, since a mask may stop just short of the edge
    rim = ndimage.binary_dilation(regions == regions[0, 0], iterations=depth)[1:-1, 1:-1]
    rim &= regions[1:-1, 1:-1] != regions[0, 0]
    return float(np.count_nonzero(lungs[:, rim]) / depth * step * (row_mm + column_mm) / 200)
