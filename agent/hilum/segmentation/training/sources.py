"""Reading a data folder, with a folder for each case at any depth. See docs/segmentation-training.md."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.nifti import read_nifti
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.masks import Lobe, Lung
from hilum.segmentation.slices import PIXEL_MM
from hilum.segmentation.training.cases import FOLDS, UNKNOWN, Case, Kind, LobeCase

OPACITY_LABELS = (1, 2, 3)  # ground glass, consolidation, unrecorded type
EFFUSION_LABEL = 4
THIN_MM = 3.01
_SOFT_TISSUE_HU = -20  # the median of fat and muscle


def read_cases(data: Path) -> Iterator[Case | LobeCase]:
    """Patients are dealt to the folds in turn, in the order of their folders."""
    folds: dict[str, int] = {}
    for path in sorted(data.rglob("ct.nii.gz")):
        notes = path.with_name("meta.json")
        meta = json.loads(notes.read_text()) if notes.exists() else {}
        patient = f"{path.parent.parent.name}/{_patient(path.parent, meta)}"
        yield _read_scan(path.parent, meta, patient, folds.setdefault(patient, len(folds) % FOLDS))
    for path in sorted(data.rglob("slices.npz")):
        yield from _read_slices(path)
    for number, path in enumerate(sorted(data.rglob("lobes.nii.gz"))):
        yield LobeCase(
            path.parent.name, path.parent.parent.name, number % FOLDS, _close_fissures(_labels(path))
        )


def _patient(folder: Path, meta: dict[str, Any]) -> str:
    # A Radiopaedia id starts with the number of its patient, who may have several scans.
    return str(meta.get("patient_id") or meta.get("probable_radiopaedia_id", "").split("_")[0] or folder.name)


def _breathes_freely(meta: dict[str, Any]) -> bool:
    """PET/CT and radiotherapy planning scans are taken without a breath-hold."""
    return "PET/CT" in meta.get("note", "") or meta.get("collection", "").startswith("NSCLC-Radiomics")


def _volume(path: Path) -> Volume:
    try:
        return read_nifti(path)[0]
    except (DeclinedError, UnreadableError) as error:
        raise ValueError(f"{path}: {error}") from error


def _labels(path: Path) -> Labels:
    return _volume(path).hu.astype(np.uint8)


def _read_scan(folder: Path, meta: dict[str, Any], patient: str, fold: int) -> Case:
    volume = _volume(folder / "ct.nii.gz")
    lungs, lesions, tumour = (folder / f"{name}.nii.gz" for name in ("lungs", "lesions", "tumour"))
    if not lesions.exists():
        lesions = folder / "opacities.nii.gz"  # as `hilum run` names it
    unknown = np.full(volume.hu.shape, UNKNOWN, np.uint8)
    sides = _labels(lungs) if lungs.exists() else unknown.copy()
    if lesions.exists():
        opacity = np.isin(_labels(lesions), OPACITY_LABELS).astype(np.uint8)
        kind = Kind.OUTLINED if opacity.any() else Kind.CLEAR
    elif meta.get("label") == "no_pneumonia" and meta.get("model_labelled_look") != "opacities":
        opacity = np.zeros_like(unknown)
        kind = Kind.HAZY if _breathes_freely(meta) else Kind.CLEAR
    else:
        opacity, kind = unknown, Kind.OTHER
    if opacity.shape != volume.hu.shape or sides.shape != volume.hu.shape:
        raise ValueError(f"The masks in {folder} are not on the grid of its CT")
    if lungs.exists() and sides.max() > len(Lung):
        raise ValueError(f"{lungs} has the label {sides.max()}, but 1 is the left lung and 2 the right")
    sides[(opacity == 1) & (sides == 0)] = UNKNOWN
    if tumour.exists():  # radiotherapy contours leave the tumour out of the lung, and others do not
        sides[ndimage.binary_dilation(_labels(tumour), iterations=2)] = UNKNOWN
    expert = meta.get("expert_lung_slices", list(range(len(sides))) if lungs.exists() else [])
    thin = (meta.get("slice_thickness_mm") or volume.spacing[0]) <= THIN_MM
    return Case(folder.name, patient, fold, kind, volume.spacing, thin, expert, volume.hu, sides, opacity)


def _read_slices(path: Path) -> Iterator[Case]:
    """Single 8-bit slices, cropped and stretched. Their HU, scale and sides are estimates."""
    with np.load(path) as file:
        images, lungs, lesions, boxes = (file[key] for key in ("image", "lungs", "lesions", "box"))
    for number, (top, bottom, left, right) in enumerate(boxes):
        grey, lung, lesion = (stack[number, top:bottom, left:right] for stack in (images, lungs, lesions))
        opacity = np.isin(lesion, OPACITY_LABELS).astype(np.uint8)
        lung = ((lung > 0) | (opacity > 0)) & (lesion != EFFUSION_LABEL)
        air, soft = np.percentile(grey[lung], 0.5), np.median(grey[~lung])
        hu = -980 + (grey - air) * (_SOFT_TISSUE_HU + 980) / (soft - air)
        across = np.linspace(-1, 1, right - left)
        sides = lung * np.select([across > 0.1, across < -0.1], [Lung.LEFT, Lung.RIGHT], UNKNOWN)

        width = np.clip(1.6 * (right - left), 220, 310) / PIXEL_MM
        zoom = np.array([width / 1.35, width]) / grey.shape
        hu = np.pad(ndimage.zoom(hu, zoom, order=1, mode="nearest"), 12, constant_values=_SOFT_TISSUE_HU)
        sides, opacity = (
            np.pad(ndimage.zoom(m.astype(np.uint8), zoom, order=0), 12) for m in (sides, opacity)
        )
        name, spacing = f"{path.parent.name}_{number}", (5.0, PIXEL_MM, PIXEL_MM)
        yield Case(
            name,
            name,
            None,
            Kind.SLICE,
            spacing,
            False,
            [],
            hu[None].astype(np.int16),
            sides[None],
            opacity[None],
        )


def _close_fissures(lobes: Labels) -> Labels:
    """Fill the gaps that some outlines leave between lobes: they would give the answer away."""
    lobes = np.pad(lobes[ndimage.find_objects((lobes > 0).astype(np.uint8))[0]], 2)
    for side in Lung:
        lung = np.where(np.isin(lobes, [lobe for lobe in Lobe if lobe.lung == side]), lobes, 0)
        nearby = ndimage.maximum_filter(lung, 3)
        gaps = (ndimage.minimum_filter(nearby, 3) > 0) & (lobes == 0)
        lobes[gaps] = nearby[gaps]
    return lobes[2:-2, 2:-2, 2:-2]
