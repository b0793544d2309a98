"""Time the segmenter on scans, see how steady it is, and draw its masks.

    python benchmarks/segmentation.py DICOM_OR_NIFTI... [--overlays DIR]

A scan with slices of 2.5 mm or less is also averaged to 5 mm, and segmented again.
Accuracy against outlines comes from `hilum train-segmenter --cross-validate`.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from PIL import Image

from hilum.imaging.discovery import find_series
from hilum.imaging.volume import Volume
from hilum.segmentation.masks import Masks
from hilum.segmentation.registry import DEFAULT, load_segmenter

REPEATS = 5
THICK_MM = 5.0
TILE = 320
LOBE_COLOURS = np.array([(0, 0, 0), (0, 200, 255), (60, 90, 255), (0, 255, 0), (255, 0, 255), (0, 150, 90)])
OPACITY_COLOURS = np.array([(0, 0, 0), (255, 220, 0), (255, 50, 50)])


def describe(masks: Masks, volume: Volume) -> str:
    lung = np.count_nonzero(masks.lungs)
    percent = 100 * np.count_nonzero(masks.opacities) / max(1, lung)
    return " ".join([f"{lung * volume.voxel_ml:.0f} ml of lung, {percent:.2f}% opacity.", *masks.doubts])


def thickened(volume: Volume, factor: int) -> Volume:
    hu = volume.hu[: len(volume.hu) // factor * factor]
    means = hu.reshape(-1, factor, *hu.shape[1:]).mean(axis=1, dtype=np.float32)
    return Volume(means.round().astype(np.int16), volume.affine * (1, 1, factor, 1))


def overlay(volume: Volume, masks: Masks) -> Image.Image:
    """Three axial views, a coronal one, and a sagittal one of each lung."""
    z, y, x = np.quantile(np.nonzero(masks.lungs[::2, ::2, ::2]), [0.15, 0.5, 0.85], axis=1).T.astype(int) * 2
    views = [*z, np.s_[::-1, y[1]], np.s_[::-1, :, x[0]], np.s_[::-1, :, x[2]]]
    tiles = []
    for view in views:
        grey = ((volume.hu[view].clip(-1000, 200) + 1000) * (255 / 1200)).astype(np.uint8)
        tile = np.array(Image.fromarray(grey).resize((TILE, TILE)).convert("RGB"))
        for labels, colours in ((masks.lobes, LOBE_COLOURS), (masks.opacities, OPACITY_COLOURS)):
            plane = np.array(Image.fromarray(labels[view]).resize((TILE, TILE), Image.Resampling.NEAREST))
            edge = np.any([plane != np.roll(plane, by, axis) for by in (-1, 1) for axis in (0, 1)], axis=0)
            edge &= plane > 0
            tile[edge] = colours[plane[edge]]
        tiles.append(tile)
    return Image.fromarray(np.hstack(tiles))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--segmenter", default=DEFAULT)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--overlays", type=Path, help="a folder for one picture per scan")
    options = parser.parse_args()
    segmenter = load_segmenter(options.segmenter, options.device)
    scans = ((path, series) for path in options.inputs for series in find_series(path))
    for number, (path, series) in enumerate(scans):
        volume = series.decoders()[0]().volume
        masks = segmenter.segment(volume)
        print(f"{number}: {path}, {len(volume.hu)} × {volume.spacing[0]:.2f} mm: {describe(masks, volume)}")
        seconds = []
        for _ in range(options.repeats):
            start = time.perf_counter()
            segmenter.segment(volume)
            seconds.append(time.perf_counter() - start)
        if seconds:
            print(f"  median of {len(seconds)} runs: {statistics.median(seconds):.2f} s")
        if (factor := int(THICK_MM / volume.spacing[0] + 0.01)) > 1:
            thick = thickened(volume, factor)
            print(f"  at {thick.spacing[0]:.2f} mm: {describe(segmenter.segment(thick), thick)}")
        if options.overlays and masks.lungs.any():
            options.overlays.mkdir(parents=True, exist_ok=True)
            overlay(volume, masks).save(options.overlays / f"{number:03}.png")


if __name__ == "__main__":
    main()
