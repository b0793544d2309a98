"""Codes, and the nine segments with their colours."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.typing import NDArray
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from hilum.analysis.findings import Answer
from hilum.imaging.volume import Labels
from hilum.segmentation.masks import Lobe, Lung, Masks, Opacity

SCHEME = "99HILUM"
KINDS = ("lungs", "lobes", "opacities")
ANATOMY: Code = codes.SCT.AnatomicalStructure
ABNORMALITY: Code = codes.SCT.MorphologicallyAbnormalStructure
CONSOLIDATION = Code("RID43255", "RADLEX", "Consolidation")
LATERALITY: dict[Lung, Code] = {Lung.LEFT: codes.SCT.Left, Lung.RIGHT: codes.SCT.Right}
UNITS = {
    "": Code("1", "UCUM", "no units"),
    "%": Code("%", "UCUM", "percent"),
    "ml": Code("cm3", "UCUM", "cubic centimeter"),
    "HU": Code("[hnsf'U]", "UCUM", "Hounsfield unit"),
}

Colour = tuple[int, int, int]


def private(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


def unit(name: str) -> Code:
    return UNITS.get(name) or Code(name, "UCUM", name)


@dataclass(frozen=True)
class Segment:
    part: Lung | Lobe | Opacity
    name: str
    concept: Code
    colour: Colour

    @property
    def label(self) -> str:
        return f"{self.name} (estimated)" if isinstance(self.part, Lobe) else self.name

    @property
    def category(self) -> Code:
        return ABNORMALITY if isinstance(self.part, Opacity) else ANATOMY

    @property
    def laterality(self) -> Code | None:
        if isinstance(self.part, Opacity) or self.part is Lobe.RIGHT_MIDDLE:  # its code names the side
            return None
        return LATERALITY[self.part.lung if isinstance(self.part, Lobe) else self.part]

    @property
    def kind(self) -> str:
        return KINDS[(Lung, Lobe, Opacity).index(type(self.part))]

    def labels(self, masks: Masks) -> Labels:
        labels: Labels = getattr(masks, self.kind)
        return labels


SEGMENTS = (
    Segment(Lung.LEFT, "Left lung", codes.SCT.Lung, (120, 200, 170)),
    Segment(Lung.RIGHT, "Right lung", codes.SCT.Lung, (130, 170, 230)),
    Segment(Lobe.LEFT_UPPER, "Left upper lobe", codes.SCT.UpperLobeOfLung, (90, 205, 130)),
    Segment(Lobe.LEFT_LOWER, "Left lower lobe", codes.SCT.LowerLobeOfLung, (60, 200, 210)),
    Segment(Lobe.RIGHT_UPPER, "Right upper lobe", codes.SCT.UpperLobeOfLung, (100, 160, 255)),
    Segment(Lobe.RIGHT_MIDDLE, "Right middle lobe", codes.SCT.MiddleLobeOfRightLung, (235, 150, 215)),
    Segment(Lobe.RIGHT_LOWER, "Right lower lobe", codes.SCT.LowerLobeOfLung, (165, 125, 245)),
    Segment(Opacity.GROUND_GLASS, "Ground glass", codes.DCM.GroundGlassOpacity, (255, 205, 50)),
    Segment(Opacity.CONSOLIDATION, "Consolidation", CONSOLIDATION, (245, 85, 60)),
)


@dataclass(frozen=True, eq=False)
class PluginSegment:
    """A plugin's own mask. It follows the nine in the SEG."""

    answer: Answer
    label: str
    concept: Code
    colour: Colour
    mask: NDArray[np.bool_]


def plugin_segments(answers: Iterable[Answer]) -> list[PluginSegment]:
    colours = cycle([(230, 110, 255), (0, 230, 200), (255, 140, 0), (180, 255, 60)])
    return [
        PluginSegment(answer, label, private(f"{answer.plugin}.mask{place}", label), next(colours), mask)
        for answer in answers
        if answer.finding
        for place, (label, mask) in enumerate(answer.finding.masks.items(), 1)
    ]


def segment_of(part: Lung | Lobe | Opacity) -> Segment:
    return next(segment for segment in SEGMENTS if segment.part is part)
