"""pyradiomics' parameter files, and their translation to and from `Settings`."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

from hilum.radiomics import names
from hilum.radiomics.checks import check_fields, checked, flag, known, positive, setting, whole
from hilum.radiomics.settings import PER_IMAGE, Settings, sides
from hilum.radiomics.yaml_text import read_yaml


@dataclass(frozen=True)
class Reading:
    """The settings that concern files rather than arrays."""

    label: int = setting(1, "label", whole(1, 2**32 - 1))
    label_channel: int = setting(0, "label_channel", whole(0, 2**16))
    correct_mask: bool = setting(False, "correctMask", flag)
    geometry_tolerance: float = setting(1e-6, "geometryTolerance", positive)
    additional_info: bool = setting(True, "additionalInfo", flag)

    def __post_init__(self) -> None:
        check_fields(self)


_SETTINGS = {each.metadata["name"]: each for each in fields(Settings) if each.metadata}
_READING = {each.metadata["name"]: each for each in fields(Reading)}
_FIELDS = _SETTINGS | _READING
_NAMES = {each.name: name for name, each in _SETTINGS.items()}
_BINS = {"binCount", "binWidth"}
_SECTIONS = ("setting", "imageType", "featureClass")


def default_settings() -> dict[str, Any]:
    """What pyradiomics lists in a new extractor."""
    listed = """minimumROISize normalize normalizeScale removeOutliers interpolator preCrop padDistance
        force2D force2Ddimension resegmentRange label additionalInfo"""
    given = {"minimumROIDimensions": 2, "resampledPixelSpacing": None, "distances": [1]}
    return given | {name: _FIELDS[name].default for name in listed.split()}


@dataclass
class Parameters:
    """The three sections of a parameter file, with pyradiomics' names, axis order and defaults."""

    settings: dict[str, Any] = field(default_factory=default_settings)
    image_types: dict[str, Any] = field(default_factory=lambda: {"Original": {}})
    features: dict[str, Any] = field(default_factory=lambda: {g: [] for g in names.PYRADIOMICS_CLASSES[:-1]})

    @classmethod
    def read(cls, source: str | PathLike[str] | Mapping[str, Any]) -> Self:
        """From a YAML or JSON file, or from what one holds."""
        document = source if isinstance(source, Mapping) else read_yaml(Path(source))
        sections = {
            known(k, _SECTIONS, "section"): _mapping(v, k) for k, v in _mapping(document, "The file").items()
        }
        image_types = {
            known(name, names.IMAGE_TYPES, "image type"): spelled(_mapping(changes, name))
            for name, changes in sections.get("imageType", {}).items()
        }
        features = {
            known(k, names.DEFAULT_FEATURES, "feature class"): v
            for k, v in sections.get("featureClass", {}).items()
        }
        return cls(
            default_settings() | spelled(sections.get("setting", {})),
            image_types or {"Original": {}},
            features or {group: [] for group in names.PYRADIOMICS_CLASSES},
        )

    @classmethod
    def of(cls, settings: Settings, reading: Reading | None = None) -> Self:
        changed = {
            e.name: value for e in _SETTINGS.values() if (value := getattr(settings, e.name)) != e.default
        }
        # The defaults of these three differ in pyradiomics.
        always = {
            name: getattr(settings, name) for name in ("voxel_mm", "bin_count", "minimum_roi_dimensions")
        }
        files = {
            name: value
            for name, each in _READING.items()
            if reading and (value := getattr(reading, each.name)) != each.default
        }
        return cls(
            _written(changed | always) | files,
            {name: _written(dict(own)) for name, own in settings.image_types},
            {
                group: [] if chosen == names.DEFAULT_FEATURES[group] else list(chosen)
                for group, chosen in settings.features
            },
        )

    def document(self) -> dict[str, Any]:
        """Plain data for a YAML or JSON file."""
        return dict(zip(_SECTIONS, (self.settings, self.image_types, self.features), strict=True))

    def resolve(self) -> tuple[Settings, Reading]:
        """Raises ValueError, naming the setting, for anything that Hilum lacks or that is out of range."""
        given = spelled(self.settings)
        chosen = _read(given | {"resampledPixelSpacing": None}, _SETTINGS) | _bins(given)
        spacing = given.get("resampledPixelSpacing") if given.get("interpolator", True) is not None else None
        chosen["voxel_mm"] = (
            None if spacing is None else checked("resampledPixelSpacing", spacing, sides)[::-1]
        )
        if "resize_box" in chosen:
            chosen["resize_box"] = chosen["resize_box"][::-1]
        chosen["image_types"] = {name: _changes(name, own, given) for name, own in self.image_types.items()}
        return Settings(**chosen, features=self.features), Reading(**_read(given, _READING))


def load_settings(source: str | PathLike[str] | Mapping[str, Any]) -> Settings:
    """The settings in a pyradiomics parameter file, or in a dictionary of the same form."""
    return Parameters.read(source).resolve()[0]


def dump_settings(settings: Settings) -> dict[str, Any]:
    """What `load_settings` turns back into these settings, as plain data for a YAML or JSON file."""
    return Parameters.of(settings).document()


def spelled(settings: Mapping[str, Any]) -> dict[str, Any]:
    proper = {
        key if key in _FIELDS else known(key, _FIELDS, "setting"): value for key, value in settings.items()
    }
    if len(proper) < len(settings):
        raise ValueError(f"a setting is given twice, in different letter case, among {', '.join(settings)}")
    return proper


def is_flag(name: str) -> bool:
    return isinstance(_FIELDS[name].default, bool)


def own_settings(parameters: Parameters) -> list[str]:
    """The names in use that pyradiomics lacks."""
    sections = parameters.settings, *filter(None, parameters.image_types.values())
    own = [
        key
        for each in sections
        for key, value in each.items()
        if _FIELDS[key].metadata["own"] and value != _FIELDS[key].default
    ]
    own += [name for name in parameters.image_types if name not in names.PYRADIOMICS_IMAGE_TYPES]
    return own + [group for group in parameters.features if group not in names.PYRADIOMICS_CLASSES]


def _mapping(value: object, name: object) -> dict[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ValueError(f"{name} must hold lines of the form `name: value`, not {value!r:.80}")
    return dict(value or {})


def _check(key: str, value: object) -> Any:
    return checked(key, value, _FIELDS[key].metadata["check"])


def _read(given: dict[str, Any], among: dict[str, Field[Any]]) -> dict[str, Any]:
    """An empty value stands for the default."""
    return {
        among[key].name: _check(key, value)
        for key, value in given.items()
        if key in among and value is not None
    }


def _changes(image_type: str, changes: object, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that differ for one image type."""
    own, chosen = spelled(_mapping(changes, image_type)), dict[str, Any]()
    for key, value in own.items():
        each = _FIELDS[key]
        if key in _BINS:
            chosen |= _bins(given | own)
        elif each.name in PER_IMAGE:
            chosen[each.name] = each.default if value is None else _check(key, value)
        elif value != given.get(key):
            raise ValueError(
                f"{key} cannot differ between image types: move it from {image_type} to `setting`"
            )
    return chosen


def _bins(given: dict[str, Any]) -> dict[str, Any]:
    """A count prevails over a width, wherever each was set."""
    if given.get("binCount") is not None:
        return {"bin_count": _check("binCount", given["binCount"]), "bin_width": None}
    return {"bin_width": _check("binWidth", given.get("binWidth")) or 25}


def _written(chosen: dict[str, Any]) -> dict[str, Any]:
    if chosen.get("bin_width"):
        chosen["bin_count"] = None  # or a count from the level above would prevail
    for name in chosen.keys() & {"voxel_mm", "resize_box"}:
        if value := chosen[name]:
            chosen[name] = value[::-1] if isinstance(value, tuple) else (value,) * 3
    return {
        _NAMES[name]: list(value) if isinstance(value, tuple) else value for name, value in chosen.items()
    }
