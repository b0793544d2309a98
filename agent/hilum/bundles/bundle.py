"""`model.hilum`: a zip file of JSON, arrays and a model card. Opening one runs none of its content."""

import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from hilum.analysis.extraction import Provenance
from hilum.bundles.model import Model
from hilum.bundles.steps import Step
from hilum.bundles.target import Target

FILE_NAME = "model.hilum"
MAX_BYTES = 1 << 30
_MEMBERS = ("bundle.json", "arrays.safetensors", "card.md")
_ARRAYS = ("thresholds", "ranges", "background", "sketch", "seen")


class About(BaseModel):
    """`provenance` is None for a table from another pipeline. `flagged` classes raise a study's priority."""

    hilum: str
    method: str
    validation: str
    patients: int
    flagged: tuple[str, ...]
    provenance: Provenance | None
    clinical: dict[str, tuple[str, float]]  # by column: its clinical value, and the factor from its unit
    recipe: dict[str, Any]
    univariate: dict[
        str, list[tuple[float | None, ...]]
    ]  # by endpoint: AUC, its variance, the slope's sign, p, q


class _Manifest(BaseModel):
    format: Literal[1] = 1
    about: About
    target: Target
    inputs: tuple[str, ...]
    features: tuple[str, ...]
    preparation: tuple[str, ...]
    steps: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Bundle:
    model: Model
    about: About
    card: str

    @cached_property
    def _members(self) -> tuple[bytes, bytes]:
        model = self.model
        arrays = {name: np.ascontiguousarray(getattr(model, name)) for name in _ARRAYS}
        for place, step in enumerate((*model.preparation, *model.steps)):
            arrays |= {f"{place}.{name}": values for name, values in step.arrays.items()}
        manifest = _Manifest(
            about=self.about,
            target=model.target,
            inputs=model.inputs,
            features=model.features,
            preparation=tuple(step.operation for step in model.preparation),
            steps=tuple(step.operation for step in model.steps),
        )
        return manifest.model_dump_json(indent=1).encode(), safetensors.numpy.save(arrays)

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(b"".join(self._members)).hexdigest()[:12]

    def save(self, path: str | os.PathLike[str]) -> None:
        """A node that watches the folder sees the old file or all of the new."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in zip(_MEMBERS, (*self._members, self.card.encode()), strict=True):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        scratch = Path(path).with_name(f".{Path(path).name}.part")
        scratch.write_bytes(packed.getvalue())
        scratch.replace(path)


def load_bundle(path: str | os.PathLike[str]) -> Bundle:
    """Raises ValueError if the file is not a whole bundle that this release understands."""
    name = Path(path).name
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(archive.getinfo(member).file_size for member in _MEMBERS) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GiB")
            text, packed, card = map(archive.read, _MEMBERS)
        manifest = _Manifest.model_validate_json(text)
        model = _model(manifest, safetensors.numpy.load(packed))
        _try_out(model)
        return Bundle(model, manifest.about, card.decode())
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",):
            raise ValueError(f"{name} is from a newer release of Hilum: upgrade to open it") from None
        raise ValueError(f"{name} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (zipfile.BadZipFile, zlib.error, SafetensorError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a whole model bundle: {error}") from None


def _model(manifest: _Manifest, arrays: dict[str, Any]) -> Model:
    steps = tuple(
        Step(
            operation,
            {key.partition(".")[2]: values for key, values in arrays.items() if key.startswith(f"{place}.")},
        )
        for place, operation in enumerate((*manifest.preparation, *manifest.steps))
    )
    cut = len(manifest.preparation)
    stored = (arrays[name] for name in _ARRAYS)
    return Model(manifest.target, manifest.inputs, manifest.features, steps[:cut], steps[cut:], *stored)


def _try_out(model: Model) -> None:
    """So that arrays which do not fit together fail now, and not on a patient."""
    unknown = np.full((1, len(model.inputs)), np.nan)
    model.objections(unknown)
    probabilities = model.probabilities(unknown)
    if probabilities.shape != (1, len(model.target.classes)) or not np.isclose(probabilities.sum(), 1):
        raise ValueError("its steps do not end in a probability for each class")
    model.target.decide(probabilities, model.thresholds)
