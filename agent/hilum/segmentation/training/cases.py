"""Training cases, their folds, and the one compact file that holds them."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.imaging.volume import Labels, Volume

FOLDS = 4
UNKNOWN = 3  # in `Case.sides` and `Case.opacity`: nobody labelled this voxel
OPACITY_LABELS = (1, 2, 3)  # in a mask file: ground glass, consolidation, unrecorded type
_MIN_HU, _MAX_HU, _HU_STEP = -1000, 400, 10


class Kind(StrEnum):
    OUTLINED = "outlined"  # a volume with lesions outlined
    SLICE = "slice"  # one slice with lesions outlined, of an unknown patient
    CLEAR = "clear"  # a volume without pneumonia
    HAZY = "hazy"  # the same, taken during free breathing
    OTHER = "other"  # a volume whose opacities are unknown


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    patient: str
    fold: int | None  # None is trained on in every fold, and never scored
    kind: str
    spacing: tuple[float, float, float]
    thin: bool  # whether the slices are sharp enough to teach the denoiser
    expert_slices: list[int]  # where a person outlined the lungs
    hu: NDArray[np.int16]
    sides: Labels  # 0, a `Lung` or UNKNOWN
    opacity: Labels  # 0, 1 or UNKNOWN

    @property
    def volume(self) -> Volume:
        return Volume(self.hu, np.diag([*self.spacing[::-1], 1.0]))


@dataclass(frozen=True, eq=False)
class LobeCase:
    name: str
    source: str
    fold: int
    lobes: Labels


def pack(cases: Iterable[Case | LobeCase], path: Path) -> None:
    """Write an `.npz` file, with HU from −1000 to 400 in steps of 10."""
    path.parent.mkdir(parents=True, exist_ok=True)
    index = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        for number, case in enumerate(cases):
            values = {field.name: getattr(case, field.name) for field in fields(case)}
            if isinstance(case, Case):
                values["hu"] = np.rint((case.hu.clip(_MIN_HU, _MAX_HU) - _MIN_HU) / _HU_STEP).astype(np.uint8)
            for key in [key for key, value in values.items() if isinstance(value, np.ndarray)]:
                with archive.open(f"{number}/{key}.npy", "w") as file:
                    np.save(file, values.pop(key))
            index.append(values)
        archive.writestr("index.json", json.dumps(index))


def unpack(path: Path) -> tuple[list[Case], list[LobeCase]]:
    scans, shapes = [], []
    with np.load(path) as archive:
        index: list[dict[str, Any]] = json.loads(archive["index.json"])
        for number, values in enumerate(index):
            if "source" in values:
                shapes.append(LobeCase(**values, lobes=archive[f"{number}/lobes"]))
            else:
                hu = archive[f"{number}/hu"].astype(np.int16) * _HU_STEP + _MIN_HU
                labels = {key: archive[f"{number}/{key}"] for key in ("sides", "opacity")}
                scans.append(Case(**values, hu=hu, **labels))
    return scans, shapes
