"""Images and masks from files or SimpleITK, checked and brought onto one grid."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from hilum.imaging.limits import MAX_VOXELS
from hilum.radiomics import grids
from hilum.radiomics.itk import Frame
from hilum.radiomics.parameters import Reading
from hilum.radiomics.region import Image, Mask, bounding_box
from hilum.radiomics.scan import Scan, in_3d, scan_of
from hilum.radiomics.settings import Settings

# A region may overhang the image by this many voxels, as in pyradiomics.
_OVERHANG = 1e-3
# NIfTI stores lengths in single precision, so a mask never quite matches its DICOM series.
_SINGLE_PRECISION = 2.0**-23
# Positions in DICOM headers are rounded, so steps may differ by this share.
_UNEVEN = 0.1
_IMAGE_POSITION = "0020|0032"
_FLOATS = SimpleITK.sitkFloat32, SimpleITK.sitkFloat64


def read_image(source: object, role: str) -> Any:
    """A SimpleITK image as it is, or from a file or a folder with one DICOM series."""
    if isinstance(source, SimpleITK.Image):
        return source
    if not isinstance(source, str | PathLike):
        raise ValueError(f"the {role} must be a path or a SimpleITK image, not {type(source).__name__}")
    path = Path(source)
    if not path.exists():
        raise ValueError(f"the {role} {path} does not exist")
    files = _series(path) if path.is_dir() else [str(path)]
    try:
        header = SimpleITK.ImageFileReader()
        header.SetFileName(files[0])
        header.ReadImageInformation()
        if (voxels := math.prod(header.GetSize()) * header.GetNumberOfComponents() * len(files)) > MAX_VOXELS:
            raise ValueError(f"the {role} {path} has {voxels} voxels, past the limit of {MAX_VOXELS}")
        if len(files) > 1:
            return _evenly_spaced(files, path)
        is_nifti = header.GetImageIOFromFileName(files[0]) == "NiftiImageIO"
        return _nifti(path, header) if is_nifti and header.GetNumberOfComponents() == 1 else header.Execute()
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        lines = str(error).strip().splitlines()
        cause = (
            lines[-1] if isinstance(error, RuntimeError) else lines[0]
        )  # ITK's starts with its source file
        raise ValueError(f"the {role} {path} cannot be read: {cause}") from None


def _evenly_spaced(files: list[str], folder: Path) -> Any:
    """ITK would stretch the slices that it finds over the whole length."""
    reader = SimpleITK.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    positions = [reader.GetMetaData(i, _IMAGE_POSITION).split("\\") for i in range(len(files))]
    steps = np.linalg.norm(np.diff(np.array(positions, float), axis=0), axis=1)
    if np.ptp(steps) > _UNEVEN * np.median(steps):
        raise ValueError(f"the slices in {folder} are not evenly spaced: some may be missing or repeated")
    return image


def _nifti(path: Path, header: Any) -> Any:
    """ITK's geometry and pixel type, with nibabel's voxels: ITK makes zeros of NaN and of a cut-off end."""
    import nibabel

    try:
        stored: Any = nibabel.load(path, mmap=False)
    except (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError) as error:
        raise OSError(error) from None
    dtype = SimpleITK.GetArrayViewFromImage(SimpleITK.Image([1, 1], header.GetPixelID())).dtype
    voxels = np.asarray(stored.dataobj).T.reshape(header.GetSize()[::-1]).astype(dtype, copy=False)
    return Frame.of(header).image(voxels)


def _series(folder: Path) -> list[str]:
    found = SimpleITK.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    if len(found) != 1:
        raise ValueError(f"the folder {folder} must hold one DICOM series, not {len(found)}")
    return list(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def label_image(mask: Any, channel: int) -> Any:
    """One channel of a segmentation, in whole numbers."""
    channels = mask.GetNumberOfComponentsPerPixel()
    if channel >= channels:
        raise ValueError(f"label_channel is {channel}, but the mask's channels end at {channels - 1}")
    if "vector" in mask.GetPixelIDTypeAsString():
        mask = SimpleITK.VectorIndexSelectionCast(mask, channel)
    if mask.GetPixelID() in _FLOATS and not np.isfinite(voxels_of(mask)).all():
        raise ValueError("the mask has NaN or infinite voxels")
    whole = "integer" in (name := mask.GetPixelIDTypeAsString()) and "label" not in name
    return mask if whole else SimpleITK.Cast(mask, SimpleITK.sitkUInt32)


def voxels_of(image: Any) -> Image:
    """A view, which is valid only while the image lives."""
    return in_3d(SimpleITK.GetArrayViewFromImage(image))


def select(mask: Any, label: int) -> Mask:
    voxels = voxels_of(mask)
    chosen: Mask = voxels == label
    if not chosen.any():
        present = np.unique(voxels[voxels != 0]).tolist()
        raise ValueError(
            f"the mask has no label {label}, only {present!s:.200}" if present else "the mask is empty"
        )
    return chosen


def aligned(
    image: Any, mask: Any, labels: Sequence[int], settings: Settings, reading: Reading
) -> tuple[Scan, Any]:
    """The scan, and the mask: moved onto the image's grid, unless resampling will bring the two together."""
    if image.GetNumberOfComponentsPerPixel() != 1:
        raise ValueError(f"the image has {image.GetNumberOfComponentsPerPixel()} channels, and must have one")
    scan = scan_of(SimpleITK.GetArrayViewFromImage(image), image.GetSpacing()[::-1])
    if mask.GetDimension() != image.GetDimension():
        raise ValueError(
            f"the mask has {mask.GetDimension()} dimensions, and the image {image.GetDimension()}"
        )
    frame, mask_frame = Frame.of(image), Frame.of(mask)
    difference = _difference(image, mask, reading.geometry_tolerance)
    if not (difference or _difference(image, mask, Reading.geometry_tolerance)):
        # pyradiomics builds its new grid from the mask's.
        return replace(
            scan,
            spacing=mask_frame.array_spacing if settings.voxel_mm else scan.spacing,
            frame=mask_frame,
            mask_frame=mask_frame,
        ), mask
    if difference and not reading.correct_mask:
        raise ValueError(
            f"the mask is on another grid than the image: {difference}. Set correctMask to resample it, or "
            "raise geometryTolerance if the difference is a rounding error"
        )
    box = bounding_box(np.logical_or.reduce([select(mask, label) for label in labels]))
    ends = ([s.start - 0.5 for s in box[::-1]], [s.stop - 0.5 for s in box[::-1]])
    points = [mask.TransformContinuousIndexToPhysicalPoint(end[: mask.GetDimension()]) for end in ends]
    index = np.array([image.TransformPhysicalPointToContinuousIndex(point) for point in points]) + 0.5
    if difference and ((index < -_OVERHANG) | (index > np.add(image.GetSize(), _OVERHANG))).any():
        raise ValueError("the masked region reaches outside the image, so the two do not belong together")
    if grids.changes_grid(
        scan.spacing, grids.new_spacing(box, mask_frame.array_spacing, scan.axes, settings), settings
    ):
        return replace(scan, spacing=mask_frame.array_spacing, frame=frame, mask_frame=mask_frame), mask
    if difference:
        mask = SimpleITK.Resample(mask, image, interpolator=SimpleITK.sitkNearestNeighbor)
    return replace(scan, frame=frame, mask_frame=frame), mask


def _difference(image: Any, mask: Any, tolerance: float) -> str | None:
    """By ITK's rule, in which lengths may differ by a fraction of the first spacing."""
    length = tolerance * image.GetSpacing()[0]
    for name, allowed in (("Size", 0), ("Spacing", length), ("Origin", length), ("Direction", tolerance)):
        ours, theirs = (getattr(each, f"Get{name}")() for each in (mask, image))
        if any(abs(a - b) > allowed + _SINGLE_PRECISION * abs(b) for a, b in zip(ours, theirs, strict=True)):
            return f"its {name.lower()} is {ours}, not {theirs}"
    return None
