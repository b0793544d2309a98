"""The provenance that pyradiomics reports under `diagnostics_`, with the same names."""

import hashlib
import platform
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import DTypeLike

from hilum import about
from hilum.radiomics.glszm import zones
from hilum.radiomics.itk import Frame
from hilum.radiomics.parameters import Parameters
from hilum.radiomics.reading import select, voxels_of
from hilum.radiomics.region import Image, Mask, Region, extent, shifted
from hilum.radiomics.scene import Roi, Scene
from hilum.radiomics.settings import Settings

Entries = dict[str, Any]


class Provenance:
    """`given` is the mask as it came, and `mask` the same object unless it was corrected."""

    def __init__(self, parameters: Parameters, settings: Settings, image: Any, given: Any, mask: Any) -> None:
        self.parameters, self.settings, self.given, self.mask = parameters, settings, given, mask
        self.voxels = voxels = voxels_of(image)
        self.inputs = {
            "Image-original_Hash": _hash(voxels, voxels.dtype.newbyteorder("<")),
            "Image-original_Dimensionality": f"{image.GetDimension()}D",
            **_prefixed("Image-original", _grid(image.GetSpacing(), voxels.shape) | _range(voxels)),
            "Mask-original_Hash": _hash(voxels_of(given), "<u4"),
        }

    def of(self, label: int, selected: Mask, scene: Scene, roi: Roi) -> Entries:
        # The first and the fifth stand in for two versions that pyradiomics lists, so the count is the same.
        entries = {
            "Versions_Hilum": about.VERSION,
            "Versions_Numpy": np.__version__,
            "Versions_SimpleITK": SimpleITK.Version.VersionString(),
            "Versions_Python": platform.python_version(),
            "Notice": about.NOTICE,
            "Configuration_Settings": self.parameters.settings | {"label": label},
            "Configuration_EnabledImageTypes": dict(self.parameters.image_types),
            **self.inputs,
        }
        corrected, resampled = self.mask is not self.given, self.settings.voxel_mm is not None
        entries |= _of_mask("original", select(self.given, label) if corrected else selected, self.given)
        frame, shape, corner = Frame.of(self.mask), selected.shape, [-side.start for side in scene.window]
        if resampled or self.settings.pre_crop:  # pyradiomics then counts from the corner of its crop
            window = shifted(roi.window, scene.window)
            frame = frame.resampled(scene.grid, window) if scene.grid else frame.cropped(window)
            shape, corner = extent(window), [side.start for side in roi.window]
        elif corrected:
            entries |= _of_mask("corrected", selected, self.mask, self.voxels)
        if resampled:
            entries |= _prefixed(
                "Image-interpolated", _grid(frame.spacing, shape) | _range(scene.image[roi.window])
            )
            entries |= _of_region("interpolated", roi.drawn, shape, corner, frame, scene.image)
        if self.settings.resegments:
            entries |= _of_region("resegmented", roi.region, shape, corner, frame, scene.image)
        return _prefixed("diagnostics", entries)


def _hash(voxels: Image, dtype: DTypeLike) -> str:
    """The same as `SimpleITK.Hash`, in a tenth of the time."""
    digest = hashlib.sha1(usedforsecurity=False)
    for plane in voxels:
        digest.update(plane.astype(dtype, copy=False).data)
    return digest.hexdigest()


def _of_mask(stage: str, selected: Mask, mask: Any, image: Image | None = None) -> Entries:
    frame, whole = Frame.of(mask), tuple(slice(0, size) for size in selected.shape)
    return _of_region(
        stage, Region(selected, frame.array_spacing, whole), selected.shape, (0, 0, 0), frame, image
    )


def _of_region(
    stage: str, region: Region, shape: tuple[int, ...], corner: Any, frame: Frame, image: Image | None
) -> Entries:
    count, start = len(frame.spacing), np.subtract([side.start for side in region.box], corner)
    along = [region.inside.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    centre = (start + [n @ np.arange(len(n)) / region.voxel_count for n in along])[::-1][:count].tolist()
    entries = _grid(frame.spacing, shape) | {
        "BoundingBox": (*start[::-1][:count].tolist(), *extent(region.box)[::-1][:count]),
        "VoxelNum": region.voxel_count,
        "VolumeNum": len(zones(region.mask.ravel().astype(np.uint16), region, (0, 1, 2))[0]),
        "CenterOfMassIndex": tuple(centre),
        "CenterOfMass": frame.point(centre),
    }
    return _prefixed(f"Mask-{stage}", entries | ({} if image is None else _range(region.values(image))))


def _grid(spacing: tuple[float, ...], shape: tuple[int, ...]) -> Entries:
    return {"Spacing": spacing, "Size": shape[::-1][: len(spacing)]}


def _range(values: Image) -> Entries:
    return {
        "Mean": float(values.mean(dtype=float)),
        "Minimum": float(values.min()),
        "Maximum": float(values.max()),
    }


def _prefixed(prefix: str, entries: Entries) -> Entries:
    return {f"{prefix}_{name}": value for name, value in entries.items()}
