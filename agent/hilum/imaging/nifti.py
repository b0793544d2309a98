"""NIfTI in and out."""

from pathlib import Path
from typing import cast

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from numpy.typing import NDArray

from hilum.imaging import dicomfile, limits
from hilum.imaging.errors import DeclinedError
from hilum.imaging.grid import Grid
from hilum.imaging.pixels import as_hounsfield
from hilum.imaging.volume import Labels, Volume

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read_nifti(path: Path) -> tuple[Volume, Grid]:
    with dicomfile.reading(path.name):
        image = cast(nibabel.Nifti1Image, nibabel.load(path))
    if len(image.shape) < 3 or any(size > 1 for size in image.shape[3:]):
        raise DeclinedError(f"It is not one 3D volume: its shape is {image.shape}.")
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise DeclinedError(
            "Its header has no orientation (no sform or qform), so left and right are unknown."
        )
    affine = RAS_LPS @ image.affine
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-6:
        raise DeclinedError("Its header has no valid voxel size.")
    columns, rows, slices = image.shape[:3]
    grid = Grid((slices, rows, columns), affine)
    outline = Volume(grid.to_lps(np.broadcast_to(np.int16(0), grid.shape)), grid.lps_affine)
    limits.check_size(*outline.hu.shape)
    length, *field = np.multiply(outline.hu.shape, outline.spacing)
    limits.check_extent(length, max(field), max(outline.spacing))
    if length < limits.MIN_LENGTH_MM:
        raise DeclinedError(f"It covers {length:.0f} mm: too short for a chest CT.")

    proxy = cast(ArrayProxy, image.dataobj)
    with dicomfile.reading(path.name):
        stored = np.asarray(proxy.get_unscaled()).reshape(image.shape[:3], order="F").T
    slope, intercept = np.float32(proxy.slope), np.float32(proxy.inter)
    hu = np.empty(outline.hu.shape, np.int16)
    for plane, values in zip(grid.to_source(hu), stored, strict=True):
        if not np.isfinite(values).all():
            raise DeclinedError("Some of its voxels are NaN or infinite.")
        plane[:] = as_hounsfield(values * slope + intercept)
    return Volume(hu, outline.affine), grid


def write_labels(path: Path, labels: Labels | NDArray[np.int16], grid: Grid, description: str) -> None:
    """Write a volume's label map, or its HU, on the source grid."""
    affine = RAS_LPS @ grid.affine
    image = nibabel.Nifti1Image(grid.to_source(labels).T, affine)
    image.set_sform(affine, "scanner")
    image.set_qform(affine, "scanner")  # without the shear of a tilted gantry, for readers that refuse it
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    nibabel.save(image, path)
