"""Learned noise reduction, for radiomics that should depend less on the dose."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hilum.imaging.volume import AIR_HU, Volume
from hilum.segmentation.compute import choose_device, computing_on
from hilum.segmentation.networks import WEIGHTS, UNet, version_of, weight_file
from hilum.segmentation.slices import blur

METHOD_VERSION = 1  # raise it with any change to the code that changes images
NOISE_UNIT_HU = 50  # of the network's output
_MULTIPLE = 16  # the network halves a slice four times
_MEAN_PIXELS = 32  # the estimated noise is made to average to zero over about this distance


class Denoiser:
    """Loads the network once. `device` is "auto", "cpu", "cuda" or "cuda:N"."""

    def __init__(self, device: str = "auto", weights: Path = WEIGHTS) -> None:
        self.device = choose_device(device)
        file = weight_file(weights, "denoiser")
        self._net = UNet.load(file).freeze(self.device)
        self.version = version_of(METHOD_VERSION, [file])

    def denoise(self, volume: Volume) -> Volume:
        """A copy with less noise. Each axial slice is treated alone, and no noise level need be given."""
        quiet = np.empty_like(volume.hu)

        @torch.no_grad()
        def fill(z: int) -> None:
            hu = torch.tensor(volume.hu[z], dtype=torch.float32, device=self.device)
            # The network's strides favour some pixels, so a transposed and shifted view errs elsewhere.
            other = self._noise(F.pad(hu.T[None], (1, 0, 1, 0), mode="replicate")[0])[1:, 1:].T
            noise = (self._noise(hu) + other) / 2
            quiet[z] = (hu - noise).round().clamp(-(2**15), 2**15 - 1).cpu().numpy()

        with computing_on(self.device) as compute:
            compute.each(fill, range(len(quiet)))
        return Volume(quiet, volume.affine)

    def _noise(self, hu: Tensor) -> Tensor:
        rows, columns = hu.shape
        padded = F.pad(hu[None, None], (0, -columns % _MULTIPLE, 0, -rows % _MULTIPLE), mode="replicate")
        noise: Tensor = NOISE_UNIT_HU * self._net(denoiser_input(padded))
        drift = F.interpolate(
            F.avg_pool2d(noise, _MEAN_PIXELS, ceil_mode=True), noise.shape[2:], mode="bilinear"
        )
        return (noise - drift)[0, 0, :rows, :columns]


def denoiser_input(hu: Tensor) -> Tensor:
    """Each slice, and its fine detail magnified: in bfloat16 the slice alone would lose faint noise."""
    hu = hu.clamp(AIR_HU - 500, 2000)
    detail = hu - blur(hu)
    return torch.cat([(hu + 450) / 400, detail / NOISE_UNIT_HU], dim=1)
