"""Compare the learned denoiser with Gaussian and non-local-means filters, at a simulated low dose.

    python benchmarks/segmentation_denoising.py DICOM_OR_NIFTI...

The noise comes from counting photons along rays through each slice, not from the model used in training.
Each filter is given the strength that suits that very scan best. Needs scikit-image.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.restoration import denoise_nl_means
from skimage.transform import iradon, radon

from hilum.imaging.discovery import find_series
from hilum.imaging.volume import AIR_HU, Volume
from hilum.radiomics import extract
from hilum.segmentation.denoising import Denoiser
from hilum.segmentation.networks import WEIGHTS
from hilum.segmentation.segmenter import Segmenter

Image = NDArray[np.float32]

SLICES = 6
NOISE_HU = (30, 70)  # standard deviation inside the body
PEAK_HU = 1400  # from air to bone
WATER_PER_MM = 0.019
ANGLES = np.linspace(0, 180, 400, endpoint=False)


def photon_noise(hu: Image, pixel_mm: float, random: np.random.Generator) -> Image:
    """Back-projected counting noise of one slice, whose variance grows with each ray's attenuation."""
    size = max(hu.shape)
    square = np.pad(hu + 1000, [(0, size - n) for n in hu.shape]).clip(0) * WATER_PER_MM / 1000
    coarse = radon(square[::4, ::4] * 4 * pixel_mm, ANGLES, circle=False)
    attenuation = ndimage.zoom(coarse, (4, 1), order=1)
    rays = random.standard_normal(attenuation.shape) * np.exp(attenuation / 2)
    noise = iradon(rays, ANGLES, size, "shepp-logan", circle=False)
    return np.asarray(noise[: hu.shape[0], : hu.shape[1]], np.float32)


def compare(volume: Volume, lungs: NDArray[np.bool_], denoiser: Denoiser) -> None:
    clean = volume.hu.astype(np.float32)
    body = np.stack([ndimage.binary_fill_holes(plane > -400) for plane in clean]) | lungs
    random = np.random.default_rng(0)
    noise = np.stack([photon_noise(plane, volume.spacing[1], random) for plane in clean])

    def psnr(image: Image) -> float:
        return float(20 * np.log10(PEAK_HU / np.sqrt(np.mean((image - clean)[body] ** 2))))

    def learned(image: Image) -> Image:
        return denoiser.denoise(Volume(image.astype(np.int16), volume.affine)).hu.astype(np.float32)

    def best(smooth: Callable[[Image, float], Image], noisy: Image, strengths: list[float]) -> float:
        return max(psnr(np.stack([smooth(plane, each) for plane in noisy])) for each in strengths)

    def gap(first: Image, second: Image) -> str:
        a, b = (extract(image, lungs, volume.spacing) for image in (first, second))
        gaps = [abs(a[k] - b[k]) / ((abs(a[k]) + abs(b[k])) / 2 or 1) for k in a if "shape" not in k]
        return f"{np.median(gaps):.1%}"

    for level in NOISE_HU:
        noisy = (clean + level * noise / noise[body].std()).round().clip(AIR_HU)
        quiet = learned(noisy)
        gaussian = best(ndimage.gaussian_filter, noisy, [0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.85, 1.0])
        strengths = [level * share for share in (0.4, 0.6, 0.8, 1.0, 1.3)]
        means = best(lambda plane, h: denoise_nl_means(plane, 5, 5, h, preserve_range=True), noisy, strengths)
        print(
            f"  {level} HU of noise. PSNR: noisy {psnr(noisy):.1f}, Gaussian {gaussian:.1f}, "
            f"non-local means {means:.1f}, learned {psnr(quiet):.1f} dB\n"
            f"    mean HU shift: lungs {(quiet - noisy)[lungs].mean():+.2f}, "
            f"body {(quiet - noisy)[body].mean():+.2f}\n"
            f"    median gap between the lung features of the noisy and the clean copy: {gap(noisy, clean)}; "
            f"noisy denoised {gap(quiet, clean)}; both denoised {gap(quiet, learned(clean))}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    segmenter, denoiser = Segmenter(), Denoiser(weights=options.weights)
    for path in options.inputs:
        for series in find_series(path):
            volume = series.decoders()[0]().volume
            lungs = segmenter.segment(volume).lungs > 0
            if not lungs.any():
                sys.exit(f"{path} shows no lung")
            first = max(0, int(lungs.sum(axis=(1, 2)).argmax()) - SLICES // 2)
            part = slice(first, first + SLICES)
            print(f"{path}, {SLICES} slices of {volume.spacing[0]:.2f} mm where the lungs are widest")
            compare(Volume(volume.hu[part], volume.affine), lungs[part], denoiser)


if __name__ == "__main__":
    main()
