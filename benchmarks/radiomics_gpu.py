"""Time resampling and filters on the CPU and on a GPU, on a synthetic lung of about 4 million voxels.

    python benchmarks/radiomics_gpu.py [DEVICE]

It needs only NumPy, Numba, SciPy and torch.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from hilum.radiomics import Settings, extract
from hilum.radiomics.extraction import prepared
from hilum.radiomics.filters import FILTERS
from hilum.radiomics.scan import scan_of

SHAPE, SPACING = (255, 512, 512), (1.25, 0.703125, 0.703125)
# Coiflet 1, from its closed form.
_ROOT = 7**0.5
LOW = np.array([-3 + _ROOT, 1 - _ROOT, 14 - 2 * _ROOT, 14 + 2 * _ROOT, 5 + _ROOT, 1 - _ROOT]) * 2**0.5 / 32
FILTERED: dict[str, Any] = {"sigma": [1.0, 3.0, 5.0], "wavelet": (LOW, LOW[::-1] * (-1, 1, -1, 1, -1, 1))}
KINDS = [kind for kind in FILTERS if kind != "Mean"]


def lung() -> tuple[Any, Any]:
    z, y, x = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    mask = ((z - 128) / 105) ** 2 + ((y - 256) / 115) ** 2 + ((np.abs(x - 256) - 110) / 70) ** 2 < 1
    noise = ndimage.uniform_filter(np.random.default_rng(0).standard_normal(SHAPE, np.float32), 3)
    return (500 * noise - 840 * mask + 40).astype(np.int16), mask


def timed(work: Callable[[], object]) -> float:
    """The median of three, after one run to warm up. Results come back to the host, so the GPU is done."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def stages(image: Any, mask: Any, device: str) -> dict[str, float]:
    settings, scan = Settings(**FILTERED), scan_of(image, SPACING)

    def resample() -> None:
        with prepared(scan, {"": mask}, settings, device) as scenes:
            list(scenes)

    seconds = {"resampling": timed(resample)}
    with prepared(scan, {"": mask}, settings, device) as (scene,):

        def run(kind: str) -> None:
            for _, response in FILTERS[kind](scene, settings):
                response(scene.rois[0])

        seconds |= {
            kind: timed(partial(run, kind)) for kind in ("Wavelet", "LoG", "Gradient", "LBP2D", "LBP3D")
        }
    for name, chosen in (
        ("107 features", settings),
        ("all filters", Settings(image_types=KINDS, **FILTERED)),
        ("CoLlAGe", Settings(features="collage")),
    ):
        seconds[name] = timed(partial(extract, image, mask, SPACING, chosen, device=device))
    return seconds


def main() -> None:
    device, (image, mask) = (*sys.argv, "cuda")[1], lung()
    cpu, gpu = (stages(image, mask, name) for name in ("cpu", device))
    for name in cpu:
        print(
            f"{name:<14}CPU {cpu[name]:6.2f} s   {device} {gpu[name]:6.2f} s   {cpu[name] / gpu[name]:5.1f} ×"
        )
    every = Settings(image_types=KINDS, features=[*dict(Settings().features), "collage"], **FILTERED)
    ours, theirs = (extract(image, mask, SPACING, every, device=name) for name in (device, "cpu"))
    errors = {name: abs(ours[name] - value) / (abs(value) or 1) for name, value in theirs.items()}
    worst = max(errors, key=errors.__getitem__)
    print(f"{ours['original_shape_VoxelVolume'] / 1e6:.1f} million voxels, {len(errors)} features")
    print(
        f"{sum(not e for e in errors.values())} are equal; the worst differs by {errors[worst]:.1e} ({worst})"
    )


if __name__ == "__main__":
    main()
