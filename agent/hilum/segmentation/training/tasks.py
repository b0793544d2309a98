"""What each network learns: how its examples are drawn, and its loss."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from hilum.imaging.volume import AIR_HU
from hilum.segmentation.lobes import LOBE_GRID, bounding_boxes, fit_to_box, lobe_input
from hilum.segmentation.masks import Lobe
from hilum.segmentation.slices import (
    BACK,
    CANVAS,
    OPACITY,
    PIXEL_MM,
    SIDES,
    SURVEY_PIXEL_MM,
    lung_logit,
    scale_hu,
)
from hilum.segmentation.training.augmentation import augment
from hilum.segmentation.training.bank import SliceBank, View
from hilum.segmentation.training.batch import uniform
from hilum.segmentation.training.cases import UNKNOWN, Case, LobeCase

BEND = 0.04  # of half the lungs' extent


class Task(Protocol):
    def draw(self, count: int) -> tuple[Tensor, ...]:
        """Inputs, then their targets."""

    def loss(self, logits: Tensor, targets: Sequence[Tensor]) -> Tensor: ...


class SliceTask:
    """Lungs and opacities on upright slices."""

    def __init__(self, cases: Sequence[Case], device: torch.device) -> None:
        view = View(PIXEL_MM, CANVAS, context_mm=(3, 5), shift_mm=30, lesion_weight=1)
        self._bank = SliceBank(cases, view, device)

    def draw(self, count: int) -> tuple[Tensor, ...]:
        batch = self._bank.draw(count)
        augment(batch, decoy_share=0.015)
        return scale_hu(batch.hu), batch.sides[:, 1], batch.opacity[:, 1]

    def loss(self, logits: Tensor, targets: Sequence[Tensor]) -> Tensor:
        sides, opacity = targets
        known, truth = (opacity != UNKNOWN).float(), (opacity == 1).float()
        lung = _side_entropy(logits, sides) * (1 + 2 * truth)  # diseased lung is the easiest to lose
        entropy = F.binary_cross_entropy_with_logits(logits[:, OPACITY], truth, known)
        found = logits[:, OPACITY].sigmoid() * known
        overlap, total = (found * truth).sum((1, 2)), (found + truth).sum((1, 2))
        # Dice by slice makes small lesions count; Dice over the batch keeps the volume right.
        dice = (2 * overlap.sum() + 1) / (total.sum() + 1) + ((2 * overlap + 30) / (total + 30)).mean()
        return 3 * lung.mean() + 3 * entropy + 1 - dice / 2


class SurveyTask:
    """Lungs, and the direction of the back, on coarse slices at any roll."""

    def __init__(self, cases: Sequence[Case], device: torch.device) -> None:
        view = View(SURVEY_PIXEL_MM, (128, 128), context_mm=(6, 11), shift_mm=60, lesion_weight=0)
        self._bank = SliceBank(cases, view, device)

    def draw(self, count: int) -> tuple[Tensor, ...]:
        batch = self._bank.draw(count)
        augment(batch, decoy_share=0.1)
        roll = (batch.uniform(-math.pi, math.pi) * batch.chance(0.9)).flatten()
        cos, sin, zero = roll.cos(), roll.sin(), 0 * roll
        matrix = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)
        where = F.affine_grid(matrix, list(batch.hu.shape), align_corners=False)
        hu = F.grid_sample(batch.hu - AIR_HU, where, align_corners=False) + AIR_HU
        sides = F.grid_sample(batch.sides[:, 1:2].float(), where, "nearest", align_corners=False)
        # The bank tilts its slices a little, which counts as noise here.
        return scale_hu(hu), sides[:, 0].byte(), torch.stack([cos, sin], dim=1)

    def loss(self, logits: Tensor, targets: Sequence[Tensor]) -> Tensor:
        sides, back = targets
        lung = ((sides > 0) & (sides < UNKNOWN)).float()
        error = (logits[:, BACK] - back[..., None, None]).square().sum(1)
        known = (sides != UNKNOWN).float()
        found = F.binary_cross_entropy_with_logits(lung_logit(logits.transpose(0, 1)), lung, known)
        return 10 * found + _side_entropy(logits, sides).mean() + 2 * (error * lung).sum() / (lung.sum() + 1)


class LobeTask:
    """Lobes from the shape of the lungs, which may be cut short or one-sided."""

    def __init__(self, cases: Sequence[LobeCase], device: torch.device) -> None:
        shape = [3 * cells // 2 for cells in LOBE_GRID]
        volumes = [torch.from_numpy(case.lobes).to(device)[None, None] for case in cases]
        self._lobes = torch.cat(
            [F.interpolate(v.float(), shape, mode="nearest-exact").byte() for v in volumes]
        )
        sizes = Counter(case.source for case in cases)
        self._weights = torch.tensor([sizes[case.source] ** -0.5 for case in cases], device=device)

    def draw(self, count: int) -> tuple[Tensor, ...]:
        device = self._lobes.device
        lobes = self._warp(self._lobes[torch.multinomial(self._weights, count, replacement=True)])

        def sometimes(probability: float, low: float, high: float) -> Tensor:
            return (uniform(count, 0, 1, device) < probability) * uniform(count, low, high, device)

        z = torch.linspace(0, 1, lobes.shape[1], device=device)[:, None, None]
        lobes = lobes * ((z >= sometimes(0.15, 0.1, 0.5)) & (z <= 1 - sometimes(0.12, 0.1, 0.45)))
        missing = sometimes(0.06, -1, 1)
        lobes = lobes * torch.where(lobes <= Lobe.LEFT_LOWER, missing >= 0, missing <= 0)
        share = fit_to_box(
            torch.stack([lobes == lobe for lobe in Lobe], dim=1).float(), bounding_boxes(lobes)
        )
        lungs = torch.stack([part.sum(1) for part in _by_lung(share)], dim=1)
        # A predicted lung is smoother than an outlined one, whose notches would give the fissures away.
        smooth = (3 * F.avg_pool3d(lungs, 3, 1, 1, count_include_pad=False) - 1).clamp(0, 1)
        return lobe_input(lungs.lerp(smooth, uniform(count, 0, 1, device)[..., None])), share

    def loss(self, logits: Tensor, targets: Sequence[Tensor]) -> Tensor:
        (share,) = targets
        log_p = torch.cat([part.log_softmax(1) for part in _by_lung(logits)], dim=1)
        lung = torch.cat([part.sum(1, keepdim=True).expand_as(part) for part in _by_lung(share)], dim=1)
        found = log_p.exp() * lung
        dice = (2 * (found * share).sum((2, 3, 4)) + 50) / ((found + share).sum((2, 3, 4)) + 50)
        return 1 - dice.mean() - (share * log_p).sum() / share.sum()

    @staticmethod
    def _warp(lobes: Tensor) -> Tensor:
        count, device = len(lobes), lobes.device
        matrix = 1.15 * torch.eye(3, 4, device=device) + 0.05 * torch.randn(count, 3, 4, device=device)
        knots = F.affine_grid(matrix, [count, 1, 4, 4, 4], align_corners=True).movedim(-1, 1)
        knots = (knots + BEND * torch.randn_like(knots)).contiguous()
        where = F.interpolate(knots, lobes.shape[2:], mode="trilinear", align_corners=True).movedim(1, -1)
        return F.grid_sample(lobes.float(), where, "nearest", align_corners=False)[:, 0].byte()


def _side_entropy(logits: Tensor, sides: Tensor) -> Tensor:
    return F.cross_entropy(logits[:, SIDES], sides.long(), ignore_index=UNKNOWN, reduction="none")


def _by_lung(lobes: Tensor) -> tuple[Tensor, Tensor]:
    return lobes[:, : Lobe.LEFT_LOWER], lobes[:, Lobe.LEFT_LOWER :]
