"""A batch of training slices, and the random shapes that augmentations draw on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from hilum.segmentation.slices import blur
from hilum.segmentation.training.cases import UNKNOWN


@dataclass(eq=False)
class Batch:
    """Upright triplets of neighbouring slices. Every tensor is indexed (sample, slice, y, x)."""

    hu: Tensor
    sides: Tensor
    opacity: Tensor
    body: Tensor
    pixel_mm: float

    @property
    def lung(self) -> Tensor:
        return (self.sides > 0) & (self.sides < UNKNOWN)

    @property
    def millimetres(self) -> tuple[Tensor, Tensor]:
        """The y and x of each pixel, from the centre."""
        y, x = (torch.arange(n, device=self.hu.device) - (n - 1) / 2 for n in self.hu.shape[2:])
        return y[:, None] * self.pixel_mm, x * self.pixel_mm

    def apply(self, effect: Callable[[Batch], None], share: float) -> None:
        """Let `effect` alter a random share of the samples. The rest cost nothing."""
        count = int(share * len(self.hu) + torch.rand(()))
        if not count:
            return
        i = torch.rand(len(self.hu), device=self.hu.device).argsort()[:count]
        part = Batch(self.hu[i], self.sides[i], self.opacity[i], self.body[i], self.pixel_mm)
        effect(part)
        self.hu[i], self.sides[i], self.opacity[i], self.body[i] = (
            part.hu,
            part.sides,
            part.opacity,
            part.body,
        )

    def paint(self, region: Tensor, hu: Tensor | float) -> None:
        """Cover a region with something that is not lung."""
        self.hu = self.hu + blur(region.float()).lerp(region.float(), 0.4) * (hu - self.hu)
        self.sides, self.opacity = self.sides * ~region, self.opacity * ~region

    def uniform(self, low: float, high: float) -> Tensor:
        return uniform(len(self.hu), low, high, self.hu.device)

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def texture(self, grain_mm: float) -> Tensor:
        """Smooth noise of about unit variance. A coarse grain changes little from slice to slice."""
        cells = [math.ceil(n * self.pixel_mm / max(grain_mm, self.pixel_mm)) + 1 for n in self.hu.shape[2:]]
        middle, drift = torch.randn(2, len(self.hu), 1, *cells, device=self.hu.device)
        turn = min(1.0, 5 / grain_mm) * torch.arange(-1, 2, device=self.hu.device)[:, None, None]
        return enlarge(middle * turn.cos() + drift * turn.sin(), self.hu.shape[2:])

    def outline(self, y: Tensor, x: Tensor, half_height: Tensor, half_width: Tensor) -> Tensor:
        """Below one inside a random shape between an ellipse and a rectangle, all in millimetres."""
        rows, columns = self.millimetres
        power = 2 + 6 * self.uniform(0, 1) ** 3
        reach = ((rows - y).abs() / half_height) ** power + ((columns - x).abs() / half_width) ** power
        return (reach ** (1 / power)).expand_as(self.hu)


def uniform(count: int, low: float, high: float, device: torch.device) -> Tensor:
    return torch.empty(count, 1, 1, 1, device=device).uniform_(low, high)


def enlarge(images: Tensor, shape: Sequence[int]) -> Tensor:
    """Bicubic, by two matrix products: torch's own is many times slower on a CPU."""
    rows, columns = (
        _cubic(old, new, images.device) for old, new in zip(images.shape[2:], shape, strict=True)
    )
    return rows @ images @ columns.T


def grow(mask: Tensor, size: int = 3) -> Tensor:
    return blur(mask.float(), size) > 0


@cache
def _cubic(old: int, new: int, device: torch.device) -> Tensor:
    return F.interpolate(torch.eye(old, device=device)[None, None], (new, old), mode="bicubic")[0, 0]
