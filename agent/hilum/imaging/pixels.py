"""Decoding a stack into a volume in Hounsfield units."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.utils import pixel_array
from scipy import ndimage

from hilum.imaging import codecs, dicomfile
from hilum.imaging.errors import DeclinedError
from hilum.imaging.header import Instance
from hilum.imaging.stack import Slice, Stack
from hilum.imaging.volume import AIR_HU, Volume

PADDING_BELOW_HU = -1500  # many scanners pad outside the field of view without saying so
AIR_BELOW_HU, TISSUE_ABOVE_HU = -800, -300
THREADS = min(8, os.process_cpu_count() or 1)


def decode_stack(stack: Stack) -> Volume:
    grid = stack.grid
    hu = np.empty(grid.to_lps(np.broadcast_to(np.int16(0), grid.shape)).shape, np.int16)
    planes = grid.to_source(hu)

    def place(index: int, dataset: Dataset | None) -> None:
        planes[stack.slice_of_plane == index] = decode_slice(stack.slices[index], dataset)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(place, range(len(stack.slices)), _multiframe_datasets(stack.slices)))
    for first, second in stack.copies:
        if not np.array_equal(decode_slice(first), decode_slice(second)):
            raise DeclinedError(
                "It holds different images at one position, and no tag tells the passes apart."
            )
    return Volume(hu, grid.lps_affine)


def as_hounsfield(values: NDArray[Any]) -> NDArray[np.int16]:
    if values.dtype.kind == "f":
        values = np.rint(values)
    if not np.can_cast(values.dtype, np.int16):
        values = values.clip(-32768, 32767)
    hu = values.astype(np.int16)
    hu[hu < PADDING_BELOW_HU] = AIR_HU
    return hu


def check_hounsfield(volume: Volume) -> None:
    sample = volume.hu[::4, ::4, ::4]
    low, high = int(sample.min()), int(sample.max())
    if low > AIR_BELOW_HU:
        raise DeclinedError(f"It shows no air (lowest value {low}): not a chest in Hounsfield units.")
    if high < TISSUE_ABOVE_HU:
        raise DeclinedError(f"It shows no tissue (highest value {high}): not a chest in Hounsfield units.")


def _multiframe_datasets(slices: Sequence[Slice]) -> Iterator[Dataset | None]:
    """Read a multi-frame file once for all its slices. Other files are read by the decoding threads."""
    for _, run in groupby(slices, key=lambda item: id(item.instance)):
        members = list(run)
        yield from [_load(members[0].instance) if len(members) > 1 else None] * len(members)


def _name(instance: Instance) -> str:
    return (
        instance.file.name if instance.number is None else f"Image {instance.number} ({instance.file.name})"
    )


def _load(instance: Instance) -> Dataset:
    with dicomfile.reading(_name(instance)):
        dataset = dicomfile.load(instance.file, pixels=True)
        dicomfile.check_pixel_data(dataset)
        return dataset


def decode_slice(item: Slice, dataset: Dataset | None = None) -> NDArray[np.int16]:
    dataset, frame = dataset or _load(item.instance), item.frame
    with dicomfile.reading(_name(item.instance)):
        plugin = codecs.PLUGIN if codecs.is_available(dataset.file_meta.TransferSyntaxUID) else ""
        stored = pixel_array(dataset, index=frame.index, decoding_plugin=plugin)
        if stored.shape != item.instance.matrix:
            raise ValueError(f"its pixels have the shape {stored.shape}")
        hu = as_hounsfield(stored * np.float32(frame.slope) + np.float32(frame.intercept))
        _clear_padding(hu, stored, dataset)
        return hu


def _clear_padding(hu: NDArray[np.int16], stored: NDArray[Any], dataset: Dataset) -> None:
    ends = [dataset.get("PixelPaddingValue"), dataset.get("PixelPaddingRangeLimit")]
    # The cast undoes a sign that was lost or gained with the wrong VR.
    values = np.array([end for end in ends if isinstance(end, int)]).astype(stored.dtype)
    if not len(values):
        return
    padding = (stored >= values.min()) & (stored <= values.max())
    if (padding & (hu > AIR_HU)).any():
        # Tissue can have this value too, but only padding reaches the edge of the image.
        regions, _ = ndimage.label(padding)
        padding &= np.isin(regions, np.concatenate([regions[[0, -1]], regions[:, [0, -1]]], axis=None))
    hu[padding] = AIR_HU
