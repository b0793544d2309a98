"""One engine on one piece of work, for radiomics_speed.py. It imports only that engine."""

import json
import logging
import statistics
import sys
import time
from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any

import numpy as np

Job = Callable[[], Sized]

PLAIN = "Original Wavelet Square SquareRoot Logarithm Exponential Gradient LBP2D"
FILTERS: dict[str, Any] = {name: {} for name in PLAIN.split()} | {"LoG": {"sigma": [3.0]}}
MORE_FILTERS = FILTERS | {"LoG": {"sigma": [1.0, 3.0, 5.0]}, "LBP3D": {}}
# Repeat until this much time is spent, and take the median.
SECONDS = 4


def ball(labels: Any, spacing: Any, voxels: int) -> Any:
    """Around the median voxel of the mask."""
    centre = np.unravel_index(np.flatnonzero(labels)[np.count_nonzero(labels) // 2], labels.shape)
    near = np.indices((41, 41, 41)).reshape(3, -1).T - 20
    nearest = near[np.argsort(np.linalg.norm(near * spacing, axis=1), kind="stable")[:voxels]] + centre
    mask = np.zeros_like(labels)
    mask[tuple(nearest.T)] = 1
    return mask


def cropped(image: Any, mask: Any, margin: int) -> tuple[Any, Any]:
    box = tuple(slice(max(at.min() - margin, 0), at.max() + 1 + margin) for at in np.nonzero(mask))
    return image[box], mask[box]


def extractor_job(kind: Any, work: str, image: Any, labels: Any, spacing: Any) -> Job:
    """Hilum's extractor and pyradiomics', called alike."""
    import SimpleITK

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    settings: dict[str, Any] = {"binCount": 64, "additionalInfo": False}
    if work.startswith("nodule"):
        labels = ball(labels, spacing, 1000)
        settings = {"binCount": 64} if work == "nodule-64-bins" else {}
        image, labels = (image, labels) if work == "nodule-in-scan" else cropped(image, labels, 5)
    elif work == "resampling":
        settings["resampledPixelSpacing"] = [1, 1, 1]
    extractor = kind(**settings)
    if work.endswith("filters"):
        extractor.enableImageTypes(**(FILTERS if work == "filters" else MORE_FILTERS))
        extractor.enableFeatureClassByName(
            "shape", "hilum" in kind.__module__
        )  # spare pyradiomics two minutes
    pair = [SimpleITK.GetImageFromArray(each) for each in (image, (labels > 0).view(np.uint8))]
    for each in pair:
        each.SetSpacing(spacing[::-1])
    return lambda: [name for name in extractor.execute(*pair) if not name.startswith("diagnostics")]


def hilum(work: str, image: Any, labels: Any, spacing: Any) -> Job:
    from hilum import radiomics

    if work == "collage":
        return lambda: radiomics.extract(image, labels > 0, spacing, radiomics.Settings(features="collage"))
    if work == "regions":
        masks = {"all": labels > 0} | {str(label): labels == label for label in range(1, labels.max() + 1)}
        settings = radiomics.Settings(image_types=FILTERS)
        return lambda: [
            v for each in radiomics.extract_regions(image, masks, spacing, settings).values() for v in each
        ]
    if work == "first-call":
        small = cropped(image, ball(labels, spacing, 1000), 5)
        every = radiomics.Settings(
            image_types=MORE_FILTERS, features=[*dict(radiomics.Settings().features), "collage"]
        )
        return lambda: radiomics.extract(small[0], small[1] > 0, spacing, every)
    return extractor_job(radiomics.RadiomicsFeatureExtractor, work, image, labels, spacing)


def pyradiomics(work: str, image: Any, labels: Any, spacing: Any) -> Job:
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    return extractor_job(RadiomicsFeatureExtractor, work, image, labels, spacing)


def pictologics(work: str, image: Any, labels: Any, spacing: Any) -> Job:
    from pictologics import Image, RadiomicsPipeline

    families = {
        "families": ["intensity", "morphology", "texture"],
        "include_spatial_intensity": False,
        "include_local_intensity": False,
    }
    steps = [
        {"step": "resample", "params": {"new_spacing": (1.0, 1.0, 1.0), "interpolation": "cubic"}},
        {"step": "discretise", "params": {"method": "FBN", "n_bins": 64}},
        {"step": "extract_features", "params": families},
    ]
    pipeline = RadiomicsPipeline()
    pipeline.add_config("lung", steps if work == "resampling" else steps[1:])
    pair = [
        Image(each, spacing, (0.0, 0.0, 0.0)) for each in (image.astype(float), (labels > 0).view(np.uint8))
    ]
    return lambda: pipeline.run(*pair, config_names=["lung"])["lung"].dropna()


def collage(work: str, image: Any, labels: Any, spacing: Any) -> Job:
    from collageradiomics import Collage

    return lambda: range(
        Collage(image.transpose(1, 2, 0).astype(float), labels.transpose(1, 2, 0)).execute()[0, 0, 0].size
    )


def main() -> None:
    engine, work, folder = sys.argv[1:]
    inputs = np.load(
        Path(folder, "scan.npz" if work in ("resampling", "regions", "nodule-in-scan") else "cubes.npz")
    )
    image, labels, spacing = inputs["image"], inputs["labels"], tuple(inputs["spacing"].tolist())
    if engine == "collage":  # the whole lung would take most of an hour
        image, labels = cropped(image, ball(labels, spacing, 20_000), 0)
        image, labels = np.pad(image, 12, "reflect"), np.pad(labels, 12)  # it fails near a border
    job, times = globals()[engine](work, image, labels, spacing), []
    # A slow first run is the answer, unless the engine compiles in it.
    slow = -1 if work == "first-call" else np.inf if engine in ("hilum", "pictologics") else 30
    while not times or (sum(wall for wall, _ in times[1:]) < SECONDS and times[0][0] < slow):
        start, busy = time.perf_counter(), time.process_time()
        count = len(job())
        times.append((time.perf_counter() - start, time.process_time() - busy))
    seconds, busy = map(statistics.median, zip(*(times[1:] or times), strict=True))  # the first run warms up
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    per_million = 1e6 / int(np.count_nonzero(labels)) if work == "collage" else 1
    print(
        json.dumps(
            {
                "seconds": seconds * per_million,
                "cores": busy / seconds,
                "mb": int(peak.split()[1]) / 1000,
                "features": count,
            }
        )
    )


if __name__ == "__main__":
    main()
