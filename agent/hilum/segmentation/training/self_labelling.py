"""A trained network labels what nobody outlined, for the next network to learn from."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from hilum.imaging.volume import AIR_HU
from hilum.segmentation.cleanup import keep_main_pieces
from hilum.segmentation.compute import Compute
from hilum.segmentation.grid import CANVAS_MULTIPLE
from hilum.segmentation.networks import UNet
from hilum.segmentation.slices import OPACITY, PIXEL_MM, lung_logit, predict, sides_of
from hilum.segmentation.training.cases import UNKNOWN, Case

_SURE_OF_LUNG, _SURE_OF_OPACITY = 0.7, 2.0  # logits; closer to zero, a voxel stays unknown


def self_label(net: UNet, case: Case) -> Case:
    """Fill in a case's lungs or opacities if it has none, where the network is sure."""
    needs_lungs, needs_opacity = (case.sides == UNKNOWN).all(), (case.opacity == UNKNOWN).all()
    if not (needs_lungs or needs_opacity):
        return case
    hu = torch.from_numpy(case.hu).to(net.head.weight.device).float()
    rows, columns = (round(n * mm / PIXEL_MM) for n, mm in zip(hu.shape[1:], case.spacing[1:], strict=True))
    scaled = F.interpolate(hu[None], (rows, columns), mode="bilinear")[0]
    padded = F.pad(scaled, (0, -columns % CANVAS_MULTIPLE, 0, -rows % CANVAS_MULTIPLE), value=AIR_HU)
    logits = F.interpolate(
        predict(net.eval(), padded, Compute(hu.device))[..., :rows, :columns], hu.shape[1:], mode="bilinear"
    ).cpu()

    sides = keep_main_pieces(sides_of(logits).numpy())
    opacity = ((logits[OPACITY] > 0).numpy() & (sides > 0)).astype(np.uint8)
    opacity[logits[OPACITY].abs().numpy() < _SURE_OF_OPACITY] = UNKNOWN
    sides[lung_logit(logits).abs().numpy() < _SURE_OF_LUNG] = UNKNOWN
    return replace(
        case, sides=sides if needs_lungs else case.sides, opacity=opacity if needs_opacity else case.opacity
    )
