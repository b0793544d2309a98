"""NIfTI in and out."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from numpy.typing import NDArray

from hilum.imaging import dicomfile, limits
from hilum.imaging.errors import DeclinedError
from hilum.imaging.grid import Grid
from hilum.imaging.pixels import as_hounsfield
from hilum.imaging.volume import Labels, Volume

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MAX_GZIP_RATIO = 1032


def read_nifti(path: Path) -> tuple[Volume, Grid]:
    with dicomfile.reading(path.name):
        header = _read_header(path)
        proxy, placement = ArrayProxy(path, header), header.get_best_affine()
    shape = proxy.shape
    if len(shape) < 3 or min(shape) < 1 or any(size > 1 for size in shape[3:]):
        raise DeclinedError(f"It is not one 3D volume: its shape is {shape}.")
    if proxy.dtype.kind not in "iuf":
        raise DeclinedError("Its voxels are colours or complex numbers.")
    if not (header["sform_code"] or header["qform_code"]):
        raise DeclinedError(
            "Its header has no orientation (no sform or qform), so left and right are unknown."
        )
    affine = RAS_LPS @ placement
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    if (
        not np.isfinite(affine).all()
        or abs(np.linalg.det(affine)) < 1e-6
        or steps.min() < limits.MIN_PIXEL_MM
    ):
        raise DeclinedError("Its header has no valid voxel size.")
    columns, rows, slices = shape[:3]
    if slices * rows * columns > limits.MAX_VOXELS:  # not even an outline can be of any size
        limits.check_size(slices, rows, columns)
    grid = Grid((slices, rows, columns), affine)
    outline = Volume(grid.to_lps(np.broadcast_to(np.int16(0), grid.shape)), grid.lps_affine)
    limits.check_size(*outline.hu.shape)
    length, *field = np.multiply(outline.hu.shape, outline.spacing)
    limits.check_extent(length, max(field), max(outline.spacing))
    if length < limits.MIN_LENGTH_MM:
        raise DeclinedError(f"It covers {length:.0f} mm: too short for a chest CT.")

    with dicomfile.reading(path.name):
        ratio = MAX_GZIP_RATIO if path.suffix.lower() == ".gz" else 1
        if slices * rows * columns * proxy.dtype.itemsize > path.stat().st_size * ratio:
            raise ValueError("it is too small for the voxels that it claims")  # nibabel would reserve them
        stored = np.asarray(proxy.get_unscaled()).reshape(shape[:3], order="F").T
    slope, intercept = np.float32(proxy.slope), np.float32(proxy.inter)
    hu = np.empty(outline.hu.shape, np.int16)
    for plane, values in zip(grid.to_source(hu), stored, strict=True):
        if not np.isfinite(values).all():
            raise DeclinedError("Some of its voxels are NaN or infinite.")
        plane[:] = as_hounsfield(values * slope + intercept)
    return Volume(hu, outline.affine), grid


def _read_header(path: Path) -> nibabel.Nifti1Header:
    """Without its extensions, which can be of any number and size."""
    with ImageOpener(str(path)) as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if kind.may_contain_header(start):
            header = kind(start[: kind.sizeof_hdr])  # type: ignore[no-untyped-call]
            if not 0 <= header.get_data_offset() <= limits.MAX_SEQUENCE_BYTES:
                raise ValueError("its voxels do not follow its header")
            return header
    raise ValueError("it does not begin as NIfTI does")


def write_labels(path: Path, labels: Labels | NDArray[np.int16], grid: Grid, description: str) -> None:
    """Write a volume's label map, or its HU, on the source grid."""
    affine = RAS_LPS @ grid.affine
    image = nibabel.Nifti1Image(grid.to_source(labels).T, affine)
    image.set_sform(affine, "scanner")
    image.set_qform(affine, "scanner")  # without the shear of a tilted gantry, for readers that refuse it
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    nibabel.save(image, path)
