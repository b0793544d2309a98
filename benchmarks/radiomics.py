"""Time Hilum's radiomics beside pyradiomics on one scan, and compare their values.

    python benchmarks/radiomics.py ct.nii.gz lungs.nii.gz

Every label above zero is in the region. pyradiomics takes minutes on a whole lung; --no-peer leaves it out.
"""

import argparse
import logging
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import SimpleITK

from hilum.radiomics import Settings, extract, warm_up

T = TypeVar("T")
Values = dict[str, float]

REPEATS = 5


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run_hilum(label: str, image: Any, mask: Any, settings: Settings) -> tuple[Values, float]:
    """Values and the median time. Memory is traced in a run of its own, since tracing is slow."""
    inputs = (
        SimpleITK.GetArrayFromImage(image),
        SimpleITK.GetArrayFromImage(mask) > 0,
        image.GetSpacing()[::-1],
    )
    tracemalloc.start()
    values = extract(*inputs, settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = statistics.median(timed(lambda: extract(*inputs, settings))[1] for _ in range(REPEATS))
    print(f"Hilum, {label}: {seconds:.2f} s, {peak / 1e6:.0f} MB at the peak")
    return values, seconds


def compare(ours: tuple[Values, float], theirs: tuple[Values, float]) -> None:
    errors = {name: abs(ours[0][name] - value) / (abs(value) or 1) for name, value in theirs[0].items()}
    worst = max(errors, key=errors.__getitem__)
    print(f"  pyradiomics: {theirs[1]:.1f} s, or {theirs[1] / ours[1]:.0f} times as long")
    print(
        f"  relative difference in {len(errors)} features: median {statistics.median(errors.values()):.1e},"
    )
    print(f"  worst {errors[worst]:.1e} ({worst})")


def run_both(image: Any, mask: Any, settings: Settings) -> None:
    # This script's folder leads the path, where the script itself would hide pyradiomics' package.
    sys.path = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    from radiomics.featureextractor import RadiomicsFeatureExtractor  # type: ignore[import-untyped]

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    peer = RadiomicsFeatureExtractor(binCount=settings.bin_count, additionalInfo=False)
    grid = {"resampledPixelSpacing": [settings.voxel_mm] * 3, "interpolator": "sitkBSpline"}
    (cubes, cube_mask), resampling_seconds = timed(lambda: peer.loadImage(image, mask, **grid))
    values, feature_seconds = timed(lambda: peer.execute(cubes, cube_mask))
    values = {name: float(value) for name, value in values.items()}
    print(f"{values['original_shape_VoxelVolume'] / 1e6:.1f} million voxels at 1 mm")
    ours = run_hilum("on pyradiomics' resampled arrays", cubes, cube_mask, Settings(None, settings.bin_count))
    compare(ours, (values, feature_seconds))
    ours = run_hilum("with its own resampling", image, mask, settings)
    compare(ours, (values, resampling_seconds + feature_seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("image", type=Path)
    parser.add_argument("mask", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="time Hilum alone")
    arguments = parser.parse_args()
    image: Any = SimpleITK.ReadImage(arguments.image, SimpleITK.sitkInt16)
    mask = SimpleITK.ReadImage(arguments.mask) > 0
    print(f"{' × '.join(map(str, image.GetSize()))} voxels; kernels ready in {timed(warm_up)[1]:.2f} s")
    if arguments.no_peer:
        run_hilum("with its own resampling", image, mask, Settings())
    else:
        run_both(image, mask, Settings())


if __name__ == "__main__":
    main()
