"""What a user chooses about an extraction."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from hilum.radiomics import names
from hilum.radiomics.checks import (
    MustBeError,
    check_fields,
    flag,
    is_number,
    known,
    number,
    one_of,
    optional,
    positive,
    setting,
    several,
    whole,
)

log = logging.getLogger(__name__)

MAX_LEVELS = 4096

_INTERPOLATORS = (
    "sitkNearestNeighbor", "sitkLinear", "sitkBSpline", "sitkGaussian", "sitkLabelGaussian",
    "sitkHammingWindowedSinc", "sitkCosineWindowedSinc", "sitkWelchWindowedSinc", "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
)  # fmt: skip
# SimpleITK's constants. That of the B-spline was 3 and is 23.
_interpolator = one_of(*_INTERPOLATORS, codes=dict(enumerate(_INTERPOLATORS, 1)) | {23: "sitkBSpline"})
_norm = optional(one_of("euclidean", "manhattan", "infinity", "no_weighting"))
_padding = optional(one_of("zero", "nearest", "periodic", "mirror"))
_odd = number("an odd number up to 255", lambda width: width in range(1, 256, 2))
_radius = number("a positive number up to 50", lambda radius: 0 < radius <= 50)
_bounds = optional(several(number(holds=is_number), 1, 2))
sides = several(number("zero or more", lambda mm: 0 <= mm < math.inf), 2, 3)


def _voxel(value: object) -> Any:
    if not isinstance(value, list | tuple):
        return positive(value)
    each = sides(value)
    return each[0] if each[0] and each == each[:1] * 3 else each  # one form for equal settings


def _wavelet(value: Any) -> Any:
    if isinstance(value, str):
        import pywt

        return known(value, pywt.wavelist(kind="discrete"), "wavelet")
    if hasattr(value, "dec_lo"):
        value = value.dec_lo, value.dec_hi
    low, high = several(several(number(), 2, 256), 2, 2)(value)
    if len(low) != len(high) or len(low) % 2:
        raise MustBeError("a name, or a low-pass and a high-pass filter of one even length")
    return low, high


@dataclass(frozen=True)
class Settings:
    """How to prepare an image, and what to compute. docs/radiomics-settings.md describes each field.

    `voxel_mm` is the side of the cubic voxels to resample to, or (z, y, x) with 0 for an axis to leave, or
    None to keep the image's grid. `bin_count` equal bins span the region's values, unless `bin_width` is
    set. `image_types` lists names, or maps each to the settings that differ for it. `features` lists
    classes, or maps each to the names wanted from it. Both are stored as tuples of pairs.
    """

    voxel_mm: float | tuple[float, ...] | None = setting(1.0, "resampledPixelSpacing", optional(_voxel))
    bin_count: int = setting(64, "binCount", whole(1, MAX_LEVELS), per_image=True)
    bin_width: float | None = setting(None, "binWidth", optional(positive), per_image=True)
    bin_minimum: float | None = setting(None, "binMinimum", optional(number()), per_image=True, own=True)
    image_types: Any = ("Original",)
    features: Any = ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
    engine: str = setting("hilum", "engine", one_of("hilum", "pyradiomics"))
    convention: str = setting("pyradiomics", "convention", one_of("pyradiomics", "ibsi"), own=True)

    normalize: bool = setting(False, "normalize", flag)
    normalize_scale: float = setting(1, "normalizeScale", positive)
    remove_outliers: float | None = setting(None, "removeOutliers", optional(positive))
    interpolator: str = setting("sitkBSpline", "interpolator", _interpolator)
    pad_distance: int = setting(5, "padDistance", whole(0, 10_000))
    pre_crop: bool = setting(False, "preCrop", flag)
    resize_box: tuple[int, int] | None = setting(
        None, "resizeBox", optional(several(whole(2, 2048), 2, 2)), own=True
    )
    resegment_range: tuple[float, ...] | None = setting(None, "resegmentRange", _bounds)
    resegment_mode: str = setting("absolute", "resegmentMode", one_of("absolute", "relative", "sigma"))
    resegment_outliers: float | None = setting(None, "resegmentOutliers", optional(positive), own=True)
    resegment_shape: bool = setting(False, "resegmentShape", flag)
    minimum_roi_dimensions: int = setting(1, "minimumROIDimensions", whole(1, 3))
    minimum_roi_size: int | None = setting(None, "minimumROISize", optional(whole(1, 2**31)))

    force_2d: bool = setting(False, "force2D", flag, per_image=True)
    force_2d_dimension: int = setting(0, "force2Ddimension", whole(0, 2), per_image=True)
    distances: tuple[int, ...] = setting((1,), "distances", several(whole(1, 20), 1, 20), per_image=True)
    weighting_norm: str | None = setting(None, "weightingNorm", _norm, per_image=True)
    symmetrical_glcm: bool = setting(True, "symmetricalGLCM", flag, per_image=True)
    gldm_a: int = setting(0, "gldm_a", whole(0, MAX_LEVELS), per_image=True)
    voxel_array_shift: float = setting(0, "voxelArrayShift", number(), per_image=True)
    collage_radius: int = setting(5, "collageRadius", whole(1, 15), own=True)
    collage_levels: int = setting(64, "collageLevels", whole(2, 256), own=True)

    sigma: tuple[float, ...] = setting((), "sigma", several(_radius, 0, 50), per_image=True)
    wavelet: str | tuple[tuple[float, ...], ...] = setting("coif1", "wavelet", _wavelet, per_image=True)
    level: int = setting(1, "level", whole(1, 8), per_image=True)
    start_level: int = setting(0, "start_level", whole(0, 8), per_image=True)
    gradient_use_spacing: bool = setting(True, "gradientUseSpacing", flag, per_image=True)
    lbp_2d_radius: float = setting(1, "lbp2DRadius", _radius, per_image=True)
    lbp_2d_samples: int = setting(8, "lbp2DSamples", whole(1, 31), per_image=True)
    lbp_2d_method: str = setting(
        "uniform", "lbp2DMethod", one_of("default", "ror", "uniform", "var"), per_image=True
    )
    lbp_3d_levels: int = setting(2, "lbp3DLevels", whole(1, 10), per_image=True)
    lbp_3d_radius: float = setting(1, "lbp3DIcosphereRadius", _radius, per_image=True)
    lbp_3d_subdivision: int = setting(1, "lbp3DIcosphereSubdivision", whole(0, 3), per_image=True)
    mean_width: int = setting(3, "meanWidth", _odd, per_image=True, own=True)
    padding: str | None = setting(None, "padding", _padding, per_image=True, own=True)

    def __post_init__(self) -> None:
        check_fields(self)
        object.__setattr__(self, "image_types", tuple(_image_types(self.image_types)))
        object.__setattr__(self, "features", tuple(_features(self.features)))
        if self.bin_width:  # one form for equal settings
            object.__setattr__(self, "bin_count", Settings.bin_count)
        if self.resize_box and self.voxel_mm is None:
            raise ValueError("resizeBox needs a spacing to resample to: set resampledPixelSpacing")

    @property
    def resegments(self) -> bool:
        return bool(self.resegment_range or self.resegment_outliers)

    def per_image_type(self) -> Iterator[tuple[str, Settings]]:
        for name, pairs in self.image_types:
            yield name, replace(self, **dict(pairs)) if pairs else self

    def wanted(self, group: str) -> tuple[str, ...]:
        """The features to report from a class, if any."""
        return next((chosen for name, chosen in self.features if name == group), ())


PER_IMAGE = {each.name: each for each in fields(Settings) if each.metadata.get("per_image")}


def _pairs(chosen: Any) -> list[tuple[Any, Any]]:
    entries = (
        chosen.items() if isinstance(chosen, Mapping) else [chosen] if isinstance(chosen, str) else chosen
    )
    return [(entry, None) if isinstance(entry, str) else entry for entry in entries]


def _image_types(chosen: Any) -> Iterator[tuple[str, tuple[tuple[str, Any], ...]]]:
    for name, pairs in _pairs(chosen):
        changes = {known(key, PER_IMAGE, "setting per image type"): v for key, v in dict(pairs or ()).items()}
        if changes.get("bin_width") is not None:
            changes.pop("bin_count", None)
        elif "bin_count" in changes:
            changes["bin_width"] = None
        valid = Settings(**changes) if changes else None
        yield (
            known(name, names.IMAGE_TYPES, "image type"),
            tuple((k, getattr(valid, k)) for k in sorted(changes)),
        )


def _features(chosen: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name, listed in _pairs(chosen):
        group = known(name, names.DEFAULT_FEATURES, "feature class")
        default = names.DEFAULT_FEATURES[group]
        if listed is not None and not isinstance(listed, list | tuple):
            raise ValueError(f"the features of {group} must be a list, not {listed!r:.80}")
        if not listed or listed == default:
            yield group, default
            continue
        removed = {old: new for (home, old), new in names.REMOVED_FEATURES.items() if home == group}
        choices = (*default, *names.REDUNDANT_FEATURES.get(group, ()), *removed)
        wanted = dict.fromkeys(known(each, choices, f"{group} feature") for each in listed)
        for old in wanted.keys() & removed:
            log.warning("%s %s is left out, as in pyradiomics: it equals %s.", group, old, removed[old])
        if kept := tuple(each for each in wanted if each not in removed):
            yield group, kept
