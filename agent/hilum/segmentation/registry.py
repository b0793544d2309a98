"""Choosing a segmenter by name. Other packages add theirs under the entry point `hilum.segmenters`.

An entry point names a callable that takes the device, and a path to weights if the user gave one.
"""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Protocol

from hilum.imaging.volume import Volume
from hilum.segmentation.masks import Masks

GROUP = "hilum.segmenters"
DEFAULT = "hilum"
_SHIPPED = {
    DEFAULT: "hilum.segmentation.segmenter:Segmenter",
    "lungmask": "hilum.segmentation.adapters.lungmask:Lungmask",
    "totalsegmentator": "hilum.segmentation.adapters.totalsegmentator:TotalSegmentator",
}


class Segments(Protocol):
    @property
    def version(self) -> str:
        """Must change whenever the masks would."""

    def segment(self, volume: Volume) -> Masks: ...


def segmenters() -> dict[str, EntryPoint]:
    """By name. Another package cannot take the name of a shipped one."""
    shipped = {name: EntryPoint(name, target, GROUP) for name, target in _SHIPPED.items()}
    return {point.name: point for point in entry_points(group=GROUP)} | shipped


def load_segmenter(choice: str = DEFAULT, device: str = "auto") -> Segments:
    """`choice` is NAME, or NAME:PATH for other weights. Raises ValueError if it cannot be loaded."""
    name, _, weights = choice.partition(":")
    known = segmenters()
    if name not in known:
        raise ValueError(f"There is no segmenter {name!r}. Choose from {', '.join(sorted(known))}")
    if weights and not Path(weights).exists():
        raise ValueError(f"The weights of the segmenter {name} are not at {weights}")
    try:
        make = known[name].load()
    except ImportError as error:
        hint = f". Install Hilum with its extra [{name}]" if name in _SHIPPED and name != DEFAULT else ""
        raise ValueError(f"The segmenter {name} cannot be imported: {error}{hint}") from error
    segmenter: Segments = make(device, Path(weights)) if weights else make(device)
    return segmenter if name == DEFAULT else _Checked(name, segmenter)


class _Checked:
    """Every figure rests on the contract of `Masks`, so another package is held to it."""

    def __init__(self, name: str, segmenter: Segments) -> None:
        self._name, self._segmenter = name, segmenter
        self.version = f"{name} {segmenter.version}"

    def segment(self, volume: Volume) -> Masks:
        masks = self._segmenter.segment(volume)
        if fault := masks.fault(volume.hu.shape):
            raise ValueError(f"The segmenter {self._name} returned masks in which {fault}")
        return masks
