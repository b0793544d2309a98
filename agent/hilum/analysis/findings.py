"""What a plugin returns."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_LABEL = 64  # a DICOM code meaning
MAX_CODE = 16
MAX_TEXT = 1024
MAX_MASKS = 16
NOT_APPLICABLE = "not applicable"
KEY = re.compile(r"[a-z][a-z0-9_]{0,30}")
RESERVED_KEYS = {"label", "value", "unit", "flag", "urgent", "basis", "reasons", "version", "error"}

Value = float | int | str


class Code(NamedTuple):
    """A concept's code, and its scheme: SCT, RADLEX, DCM, or a private one that starts with 99."""

    value: str
    scheme: str


@dataclass(frozen=True)
class Detail:
    """A number or a category. `unit` is a UCUM code such as `%`, `ml` or `mm`, or `HU`.

    With a `code`, the value is a coded category, and its text is the code's meaning.
    """

    label: str
    value: Value
    unit: str = ""
    code: Code | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        value: Any = self.value
        value = value.item() if hasattr(value, "item") else value  # NumPy and torch scalars
        if isinstance(value, bool):
            value = "yes" if value else "no"
        if isinstance(value, str):
            value = _text("value", value, MAX_LABEL if self.code else MAX_TEXT)
        elif isinstance(value, int | float) and math.isfinite(value):
            value = int(value) if isinstance(value, int) else float(value)
        else:
            raise ValueError(f"A finding's value must be text or a finite number, not {value!r}.")
        self._set(
            value=value,
            label=_text("label", self.label, MAX_LABEL),
            unit=_text("unit", self.unit, MAX_LABEL) if self.unit else "",
            code=self.code and Code(*(_text("code", part, MAX_CODE) for part in Code(*self.code))),
        )

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def text(self) -> str:
        value = self.value
        if isinstance(value, float):
            value = f"{value:.1f}" if abs(value) >= 1 or self.unit == "%" else f"{value:.2g}"
        return f"{value}%" if self.unit == "%" else f"{value} {self.unit}".strip()


@dataclass(frozen=True)
class Finding(Detail):
    """A plugin's answer. By default, `flag` raises the study to high priority, and `urgent` to urgent.

    With `abstains`, the plugin could not judge this study, which then cannot be routine. `masks` go into the
    SEG under their keys.
    """

    flag: bool = False
    urgent: bool = False
    basis: str = ""
    reasons: tuple[str, ...] = ()
    details: Mapping[str, Detail] = field(default_factory=dict)
    abstains: bool = field(default=False, kw_only=True)
    probability: float | None = field(default=None, kw_only=True)
    masks: Mapping[str, NDArray[np.bool_]] = field(
        default_factory=dict, kw_only=True, compare=False, repr=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        reasons = (self.reasons,) if isinstance(self.reasons, str) else self.reasons
        self._set(
            urgent=bool(self.urgent),
            flag=bool(self.flag) or bool(self.urgent),
            abstains=bool(self.abstains),
            basis=_text("basis", self.basis, MAX_TEXT) if self.basis else "",
            reasons=tuple(_text("reason", reason, MAX_TEXT) for reason in reasons),
            probability=None if self.probability is None else float(self.probability),
            masks={_text("mask's name", name, MAX_LABEL): _mask(mask) for name, mask in self.masks.items()},
        )
        if self.probability is not None and not 0 <= self.probability <= 1:
            raise ValueError(f"A finding's probability must lie from 0 to 1, not {self.probability}.")
        if len(self.masks) > MAX_MASKS:
            raise ValueError(f"A finding may have {MAX_MASKS} masks.")
        given = {
            "probability": self.probability is not None,
            "code": self.code,
            "masks": self.masks,
            "abstains": self.abstains,
        }
        for key, detail in self.details.items():
            if not KEY.fullmatch(key) or key in RESERVED_KEYS or given.get(key):
                raise ValueError(f"A detail's key must match {KEY.pattern} and not be reserved: {key!r}.")
            if not isinstance(detail, Detail):
                raise TypeError(f"The detail {key!r} must be a Detail, not {type(detail).__name__}.")

    def values(self) -> dict[str, Any]:
        """By the keys of `result.json`, which the priority rule uses too."""
        always = ("label", "value", "unit", "flag", "urgent", "basis", "reasons")
        sometimes = {"probability": self.probability, "abstains": self.abstains or None, "code": self.code}
        return {
            **{name: value for name, value in sometimes.items() if value is not None},
            **{key: detail.value for key, detail in self.details.items()},
            **{name: getattr(self, name) for name in always},
        }


@dataclass(frozen=True)
class Answer:
    """How one plugin's run ended: with a finding or an error. One in `shadow` is only recorded."""

    plugin: str
    version: str
    finding: Finding | None = None
    error: str | None = None
    shadow: bool = False


def text_of(values: Mapping[str, Any]) -> str:
    """A finding's value with its unit, or its error, from its entry in `result.json`."""
    return str(values.get("error") or Detail(values["label"], values["value"], values["unit"]).text)


def one_line(text: str, limit: int = MAX_TEXT) -> str:
    """Text from elsewhere, made fit for a finding."""
    plain = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in text)
    return plain if len(plain) <= limit else f"{plain[: limit - 3]}..."


def _text(name: str, text: object, limit: int) -> str:
    if not isinstance(text, str) or not text.strip() or one_line(text, limit) != text:
        raise ValueError(
            f"A finding's {name} must be one line of 1 to {limit} characters without a backslash."
        )
    return "".join(text)  # plain text, also from an enum


def _mask(mask: Any) -> NDArray[np.bool_]:
    array = np.asarray(mask.cpu() if hasattr(mask, "cpu") else mask)
    if array.dtype != bool:
        raise TypeError(f"A finding's mask must be boolean, not {array.dtype}: compare it with a threshold.")
    return array
