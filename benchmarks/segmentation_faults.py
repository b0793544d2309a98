"""Paint known faults into scans of nearly clear lungs, and see what the segmenter makes of them.

    python benchmarks/segmentation_faults.py DICOM_OR_NIFTI...

The reference is the segmenter's own result on the untouched scan. The faults are simulated in 3D, by
other code than the training's.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hilum.imaging.discovery import find_series
from hilum.imaging.volume import AIR_HU, Volume
from hilum.segmentation.masks import Lung, Masks
from hilum.segmentation.overlap import Mask, dice
from hilum.segmentation.registry import DEFAULT, Segments, load_segmenter

Image = NDArray[np.float32]


def faults(segmenter: Segments, volume: Volume) -> Iterator[tuple[str, float]]:
    """Each figure is a percentage."""
    hu, own = volume.hu.astype(np.float32), segmenter.segment(volume)
    lung = own.lungs > 0
    z, y, x = (
        index * mm for index, mm in zip(np.ogrid[tuple(map(slice, hu.shape))], volume.spacing, strict=True)
    )
    back = y.ravel()[lung.any(axis=(0, 2))].max()
    near_lung = ndimage.maximum_filter(lung, (1, 3, 3))

    def segment(image: Image) -> Masks:
        return segmenter.segment(Volume(image.astype(np.int16), volume.affine))

    def airless(region: Mask, share: Image | float, tissue_hu: float = 40) -> Image:
        weight = share * ndimage.uniform_filter(region.astype(np.float32), (1, 3, 3))
        return np.asarray(hu + weight * (tissue_hu - hu).clip(0))

    def involvement(masks: Masks) -> float:
        return float(100 * (masks.opacities[masks.lungs > 0] > 0).mean())

    yield "opacity in the untouched scan", involvement(own)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(hu.shape, np.float32), (1, 2, 2))
    grain /= grain.std()
    for name, strength in (("mild", 0.3), ("heavy", 0.6)):
        share = strength * (0.25 + 0.75 * np.exp(-np.abs(back - y) / 35)) * (1 + 0.15 * grain)
        blurred = ndimage.uniform_filter(airless(near_lung, share), (1, 3, 3))
        yield f"opacity with {name} dependent haze", involvement(segment(blurred))

    found = segment(airless(near_lung, 0.4 * (1 + 0.1 * grain)))
    yield "even ground glass throughout found", involvement(found)
    yield "the same doubted", 100 * bool(found.doubts)

    points = np.argwhere(own.lungs == Lung.RIGHT)[::50] * volume.spacing
    cz, cy, cx = points[(points @ (-0.1, 1, -0.6)).argmax()]
    ball = (z - cz) ** 2 + (y - cy) ** 2 + (x - cx) ** 2 < 50**2
    found = segment(airless(ball & near_lung, 0.97))
    yield "airless consolidation at the pleura found", 100 * (found.opacities[ball & lung] > 0).mean()
    found = segment(airless(ball & near_lung, 0.97 - (0.4 * (grain - 1)).clip(0, 0.8)))
    yield "the same with pockets of air found", 100 * (found.opacities[ball & lung] > 0).mean()
    found = segment(airless(ball & near_lung, 0.35))
    yield "ground glass at the pleura found", 100 * (found.opacities[ball & lung] > 0).mean()

    cz, cy, cx = points[(points @ (1, -0.3, -0.3)).argmax()]
    bulla = lung & ((z - cz) ** 2 + (y - cy) ** 2 + (x - cx) ** 2 < 70**2)
    found = segment(np.where(bulla, -985 + 10 * grain, hu))
    yield "apical bulla counted as lung", 100 * (found.lungs[bulla] > 0).mean()

    ahead = np.roll(lung, -round(22 / volume.spacing[1]), axis=1)
    fluid = ~ahead & (y > back - 65)
    found = segment(airless(near_lung & fluid, 1, 10))
    yield "effusion counted as opacity", 100 * (found.opacities[lung & fluid] > 0).mean()

    body = np.stack([ndimage.binary_fill_holes(plane) for plane in hu > -400])
    foam = ~body & ~lung & (y > back - 60)
    yield "foam counted as lung", 100 * (segment(np.where(foam, hu.clip(-850), hu)).lungs[foam] > 0).mean()

    found = segment(airless(near_lung & (own.lungs != Lung.RIGHT), 1, 20))
    yield (
        "Dice of the right lung without the left",
        100 * dice(found.lungs == Lung.RIGHT, own.lungs == Lung.RIGHT),
    )
    for degrees in (45, 100, 180):
        found = segment(ndimage.rotate(hu, degrees, (1, 2), False, order=1, cval=AIR_HU))
        expected = ndimage.rotate(own.lungs, degrees, (1, 2), False, order=0)
        yield (
            f"lung Dice rolled by {degrees}°",
            100 * min(dice(found.lungs == side, expected == side) for side in Lung),
        )


def halved(volume: Volume) -> Volume:
    """Half the pixels each way: the networks' grid is coarser still, and painting is four times faster."""
    slices, rows, columns = volume.hu.shape
    blocks = volume.hu[:, : rows // 2 * 2, : columns // 2 * 2].reshape(slices, rows // 2, 2, -1, 2)
    return Volume(blocks.mean(axis=(2, 4), dtype=np.float32).astype(np.int16), volume.affine * (2, 2, 1, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--segmenter", default=DEFAULT)
    options = parser.parse_args()
    segmenter = load_segmenter(options.segmenter)
    columns = [
        dict(faults(segmenter, halved(each.decoders()[0]().volume))) for each in find_series(*options.inputs)
    ]
    for name in columns[0]:
        print(f"{name:<45}", *(f"{column[name]:6.2f}%" for column in columns))


if __name__ == "__main__":
    main()
