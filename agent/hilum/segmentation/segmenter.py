"""Lungs, lobes and opacities of a CT volume."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.cleanup import drop_specks, fill_bullae, keep_main_pieces
from hilum.segmentation.compute import Compute, choose_device, computing_on
from hilum.segmentation.fissures import follow_fissures
from hilum.segmentation.grid import Grid
from hilum.segmentation.lobes import estimate_lobes
from hilum.segmentation.masks import CONSOLIDATION_HU, Lung, Masks
from hilum.segmentation.networks import WEIGHTS, UNet, version_of, weight_file
from hilum.segmentation.quality import Quality
from hilum.segmentation.restore import IS_DENSE, IS_LUNG, IS_OPACITY, IS_RIGHT, Field, empty_masks, restore
from hilum.segmentation.slices import OPACITY, blur, lung_logit, predict, sides_of
from hilum.segmentation.survey import survey

METHOD_VERSION = 1  # raise it with any change to the code that changes masks
MARGINS_MM = (10.0, 60.0)  # around the surveyed lungs; the second is for when the first proves too tight
_SURE = 6.0  # logits are capped here, so that no slice outweighs its neighbour in interpolation


class Segmenter:
    """Loads the networks once. `device` is "auto", "cpu", "cuda" or "cuda:N"."""

    def __init__(self, device: str = "auto", weights: Path = WEIGHTS) -> None:
        self.device = choose_device(device)
        files = [weight_file(weights, name) for name in ("survey", "slices", "lobes")]
        self._survey, self._slices, self._lobes = (UNet.load(file).freeze(self.device) for file in files)
        self.version = version_of(METHOD_VERSION, files)

    def segment(self, volume: Volume) -> Masks:
        """Label maps on the volume's own grid; all zero if it holds no lung."""
        with computing_on(self.device) as compute:
            return self._segment(volume, compute)

    def _segment(self, volume: Volume, compute: Compute) -> Masks:
        found = survey(self._survey, volume, compute)
        if found is None:
            return empty_masks(volume)
        for margin_mm in MARGINS_MM:
            grid = found.grid(volume, margin_mm)
            hu = grid.sample(volume, compute)
            logits = predict(self._slices, hu, compute)
            sides = keep_main_pieces(sides_of(logits).cpu().numpy())
            if not _is_cut_by(grid, sides, volume):
                break
        if not sides.any():
            return empty_masks(volume)
        fill_bullae(sides, hu.cpu().numpy())
        on_device = torch.from_numpy(sides).to(self.device)
        lobes = follow_fissures(estimate_lobes(self._lobes, on_device), sides, grid, volume, compute)
        voxel_ml = grid.slab_mm(volume) * grid.pixel_mm**2 / 1000
        doubts = Quality.measure(logits, on_device, hu, voxel_ml, found).doubts
        fields = _fields(logits, on_device, hu, voxel_ml)
        return replace(restore(volume, grid, fields, lobes, compute), doubts=doubts)


def _is_cut_by(grid: Grid, sides: Labels, volume: Volume) -> bool:
    """Whether the lungs touch a face of the grid, other than an end of the volume."""
    below = grid.slabs[0, 0] > 0 and sides[0].any()
    above = grid.slabs[-1, 1] < len(volume.hu) and sides[-1].any()
    return bool(below or above or sides[:, [0, -1]].any() or sides[:, :, [0, -1]].any())


def _fields(logits: Tensor, sides: Tensor, hu: Tensor, voxel_ml: float) -> Field:
    """The signed fields that `restore` interpolates. They overwrite `logits`, to save memory."""
    inside = sides > 0
    lung = lung_logit(logits).clamp_(-_SURE, _SURE)
    lung = torch.where((lung > 0) == inside, lung, _SURE * (2.0 * inside - 1))  # where a rule overruled it
    opacity = logits[OPACITY].clamp(-_SURE, _SURE).mul_(inside)
    marked = opacity > 0
    kept = torch.from_numpy(drop_specks(marked.cpu().numpy(), voxel_ml)).to(marked.device)

    logits[IS_LUNG] = lung
    logits[IS_RIGHT] = (sides == Lung.RIGHT).char() - (sides == Lung.LEFT).char()
    logits[IS_OPACITY] = opacity.masked_fill_(marked & ~kept, -_SURE)
    # Blurred, so that a vessel in ground glass does not pass for consolidation.
    logits[IS_DENSE] = blur(hu).sub_(CONSOLIDATION_HU).mul_(inside)
    return logits.cpu().numpy()
