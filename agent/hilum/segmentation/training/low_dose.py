"""What the denoiser learns: to find the noise that was added to patches of thin slices."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from hilum.imaging.volume import AIR_HU
from hilum.segmentation.denoising import NOISE_UNIT_HU, denoiser_input
from hilum.segmentation.slices import blur
from hilum.segmentation.training.bank import stack_centred
from hilum.segmentation.training.batch import uniform
from hilum.segmentation.training.cases import Case

PATCH = 64
MAX_NOISE_HU = 130


class DenoiserTask:
    def __init__(self, cases: Sequence[Case], device: torch.device) -> None:
        thin = [torch.from_numpy(case.hu).to(device) - AIR_HU for case in cases if case.thin]
        if not thin:
            raise ValueError("The denoiser needs scans with slices of 3 mm or thinner")
        self._slices = stack_centred(thin)

    def draw(self, count: int) -> tuple[Tensor, ...]:
        clean = self._patches(count)
        device = clean.device
        # A scan at full dose has noise of its own, which the averaged training images have lost.
        own = uniform(count, 0, 1, device) ** 2 * 20
        texture = ct_noise(count, 2, device)
        clean = clean + own * texture[:, :1]
        added = MAX_NOISE_HU * uniform(count, 0, 1, device) ** 1.6
        floor = torch.where(uniform(count, 0, 1, device) < 0.5, AIR_HU, -3000)  # many scanners clip at air
        noisy, clean = (clean + added * texture[:, 1:]).maximum(floor), clean.maximum(floor)
        return denoiser_input(noisy), (noisy - clean) / NOISE_UNIT_HU, (added + 15) / NOISE_UNIT_HU

    def loss(self, logits: Tensor, targets: Sequence[Tensor]) -> Tensor:
        """The squared error, scaled so that faint noise counts as much as heavy noise."""
        noise, level = targets
        return ((logits - noise) / level).square().mean() * 4

    def _patches(self, count: int) -> Tensor:
        """Turned, and enlarged up to the pixel size that the scans had before they were averaged."""
        device = self._slices.device
        slices = self._slices[torch.randint(len(self._slices), (count,), device=device), None].float()
        bone = (blur(slices) + AIR_HU - 150).clamp(min=0)  # clipped at 400 HU in the data
        slices = slices + uniform(count, 0, 4, device) * bone
        angle, zoom = uniform(count, 0, 2 * math.pi, device), uniform(count, 0.45, 1.0, device)
        y = (torch.arange(PATCH, device=device) - PATCH / 2)[:, None] * zoom
        x = y.transpose(2, 3)
        across = (x * angle.cos() - y * angle.sin()) * 2 / slices.shape[3] + uniform(count, -0.6, 0.6, device)
        down = (x * angle.sin() + y * angle.cos()) * 2 / slices.shape[2] + uniform(count, -0.5, 0.5, device)
        where = torch.stack([across[:, 0], down[:, 0]], dim=-1)
        return F.grid_sample(slices, where, "bicubic", align_corners=False) + AIR_HU


def ct_noise(count: int, copies: int, device: torch.device) -> Tensor:
    """Noise of about unit variance, as filtered back-projection leaves it. Copies share one spectrum.

    Power rises with frequency until the kernel cuts it off, and is greatest across the thickest part of
    the body, which makes streaks.
    """

    def between(low: float, high: float) -> Tensor:
        return uniform(count, low, high, device)

    y, x = torch.fft.fftfreq(PATCH, device=device)[:, None], torch.fft.rfftfreq(PATCH, device=device)
    frequency, direction = torch.hypot(y, x), torch.atan2(y, x)
    power = frequency * torch.exp(-((frequency / between(-1.9, -0.3).exp()) ** between(1.5, 4)))
    power = power * torch.exp(2.2 * between(0, 1) ** 2 * torch.cos(2 * direction + between(0, 2 * math.pi)))
    power = torch.where(between(0, 1) < 0.15, 1, power)  # white, as in coarse pixels
    white = torch.randn(count, copies, PATCH, PATCH, device=device)
    noise: Tensor = torch.fft.irfft2(torch.fft.rfft2(white) * power.sqrt())
    level = F.interpolate(0.2 * torch.randn(count, 1, 3, 3, device=device), (PATCH, PATCH), mode="bilinear")
    return noise / noise.std((2, 3), keepdim=True) * level.exp()
