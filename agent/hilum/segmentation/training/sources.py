"""Reading a data folder, with a folder for each case at any depth. See docs/segmentation-training.md."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from scipy import ndimage

from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.nifti import read_nifti
from hilum.imaging.pixels import check_hounsfield
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.mask_files import MASKS, read_mask
from hilum.segmentation.masks import Lobe, Lung
from hilum.segmentation.training.cases import (
    FOLDS,
    OPACITY_LABELS,
    UNKNOWN,
    Case,
    Kind,
    LobeCase,
)
from hilum.segmentation.training.slice_sets import read_slices

THIN_MM = 3.01
FILES = {"meta.json", "slices.npz", *(f"{name}.nii.gz" for name in ("ct", *MASKS))}


class Meta(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=())

    patient_id: str | None = None
    probable_radiopaedia_id: str | None = None
    label: str | None = None
    model_labelled_look: str | None = None
    note: str | None = None
    collection: str | None = None
    expert_lung_slices: list[NonNegativeInt] | None = None
    slice_thickness_mm: float | None = None

    @property
    def patient(self) -> str:
        # A Radiopaedia id starts with the number of its patient, who may have several scans.
        return self.patient_id or (self.probable_radiopaedia_id or "").split("_")[0]

    @property
    def breathes_freely(self) -> bool:
        """PET/CT and radiotherapy planning scans are taken without a breath-hold."""
        return "PET/CT" in (self.note or "") or (self.collection or "").startswith("NSCLC-Radiomics")


def read_cases(data: Path) -> Iterator[Case | LobeCase]:
    """Patients are dealt to the folds in turn, in the order of their folders."""
    _check_names(data)
    folds: dict[str, int] = {}
    for path in sorted(data.rglob("ct.nii.gz")):
        name, meta = path.parent.relative_to(data).as_posix(), _meta(path.parent)
        patient = meta.patient or name
        yield _read_scan(path.parent, meta, name, patient, folds.setdefault(patient, len(folds) % FOLDS))
    for path in sorted(data.rglob("slices.npz")):
        with _naming(path):
            yield from read_slices(path)
    for number, path in enumerate(sorted(data.rglob("lobes.nii.gz"))):
        name, lobes = path.parent.relative_to(data).as_posix(), _mask(path)
        with _naming(path):
            if not lobes.any():
                raise ValueError("It is empty")
        fold = folds.setdefault(_meta(path.parent).patient or name, number % FOLDS)
        yield LobeCase(name, path.parent.parent.name, fold, _close_fissures(lobes))


def fingerprint(data: Path) -> str:
    """Changes with any file that `read_cases` reads."""
    digest = hashlib.sha256()
    for path in sorted(path for path in data.rglob("*") if path.name in FILES):
        digest.update(bytes(path.relative_to(data)) + path.read_bytes())
    return digest.hexdigest()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(": ".join(map(str, (path, *first["loc"], first["msg"])))) from error
    except (DeclinedError, UnreadableError, ValueError, KeyError) as error:
        raise ValueError(f"{path}: {error}") from error


def _check_names(data: Path) -> None:
    """A mask that was skipped would pass for one that nobody drew."""
    for path in data.rglob("*"):
        name = path.name.lower().partition(".")[0].replace("tumor", "tumour")
        with _naming(path):
            if ".nii" not in path.name.lower() or name not in ("ct", *MASKS):
                continue
            if path.name not in FILES:
                raise ValueError(f"It must be named {name}.nii.gz, and be compressed")
            if name != "lobes" and not path.with_name("ct.nii.gz").exists():
                raise ValueError("There is no ct.nii.gz beside it")
            if name == "lesions" and path.with_name("opacities.nii.gz").exists():
                raise ValueError("There is an opacities.nii.gz too: keep one of them")


def _meta(folder: Path) -> Meta:
    with _naming(path := folder / "meta.json"):
        return Meta.model_validate_json(path.read_text("utf-8-sig")) if path.exists() else Meta()


def _mask(path: Path, ct: Volume | None = None) -> Labels:
    with _naming(path):
        return read_mask(path, path.name.partition(".")[0], ct)


def _read_scan(folder: Path, meta: Meta, name: str, patient: str, fold: int) -> Case:
    with _naming(folder / "ct.nii.gz"):
        volume = read_nifti(folder / "ct.nii.gz")[0]
        check_hounsfield(volume)
    paths = {kind: folder / f"{kind}.nii.gz" for kind in MASKS}
    masks = {kind: _mask(path, volume) for kind, path in paths.items() if path.exists()}

    unknown = np.full(volume.hu.shape, UNKNOWN, np.uint8)
    sides, lesions = masks.get("lungs", unknown.copy()), masks.get("lesions", masks.get("opacities"))
    if lesions is not None:
        opacity = np.isin(lesions, OPACITY_LABELS).astype(np.uint8)
        kind = Kind.OUTLINED if opacity.any() else Kind.CLEAR
    elif meta.label == "no_pneumonia" and meta.model_labelled_look != "opacities":
        opacity = np.zeros_like(unknown)
        kind = Kind.HAZY if meta.breathes_freely else Kind.CLEAR
    else:
        opacity, kind = unknown, Kind.OTHER
    sides[(opacity == 1) & (sides == 0)] = UNKNOWN
    if "tumour" in masks:  # radiotherapy contours leave the tumour out of the lung, and others do not
        sides[ndimage.binary_dilation(masks["tumour"], iterations=2)] = UNKNOWN

    expert = list(range(len(sides))) if meta.expert_lung_slices is None else meta.expert_lung_slices
    if max(expert, default=0) >= len(sides):
        raise ValueError(f"{folder / 'meta.json'}: expert_lung_slices: The last slice is {len(sides) - 1}")
    thin = (meta.slice_thickness_mm or volume.spacing[0]) <= THIN_MM
    outlined = expert if "lungs" in masks else []
    return Case(name, patient, fold, kind, volume.spacing, thin, outlined, volume.hu, sides, opacity)


def _close_fissures(lobes: Labels) -> Labels:
    """Fill the gaps that some outlines leave between lobes: they would give the answer away."""
    lobes = np.pad(lobes[ndimage.find_objects((lobes > 0).astype(np.uint8))[0]], 2)
    for side in Lung:
        lung = np.where(np.isin(lobes, [lobe for lobe in Lobe if lobe.lung == side]), lobes, 0)
        nearby = ndimage.maximum_filter(lung, 3)
        gaps = (ndimage.minimum_filter(nearby, 3) > 0) & (lobes == 0)
        lobes[gaps] = nearby[gaps]
    return lobes[2:-2, 2:-2, 2:-2]
