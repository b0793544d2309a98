"""Slices in a row: their order, their spacing, and the even grid that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilum.imaging import limits
from hilum.imaging.errors import DeclinedError, UnfinishedError
from hilum.imaging.grid import Grid
from hilum.imaging.header import Frame, Instance

GAP_STEPS = 1.5
JITTER_STEPS = 0.25
MAX_DRIFT_MM = 1.0


class Slice(NamedTuple):
    instance: Instance
    frame: Frame
    height: float  # millimetres towards the head, along the slice normal


class Breach(NamedTuple):
    """Why a stack is only a section of its pass, and at which ends it was broken off."""

    reason: str
    below: bool
    above: bool


@dataclass(frozen=True, eq=False)
class Stack:
    """One pass of the scanner, from feet to head.

    The grid has one plane per slice. Only where the step changes along the series does it have more:
    it then takes the finest step, and each plane shows the nearest slice.
    """

    slices: tuple[Slice, ...]
    grid: Grid
    slice_of_plane: NDArray[np.intp]
    plane_of_slice: NDArray[np.intp]
    step_mm: float
    copies: tuple[tuple[Slice, Slice], ...]  # no tag tells these pairs apart, so their pixels must agree
    breach: Breach | None = None

    @property
    def middle(self) -> Frame:
        return self.slices[len(self.slices) // 2].frame

    @property
    def length_mm(self) -> float:
        return self.slices[-1].height - self.slices[0].height

    @property
    def thickness_mm(self) -> float:
        return self.middle.thickness or self.step_mm


def normal(orientation: Sequence[float]) -> NDArray[np.float64]:
    """The slice normal, turned towards the head."""
    vector = np.cross(orientation[:3], orientation[3:]).astype(np.float64)
    return -vector if vector[2] < 0 else vector


def build_stack(slices: Sequence[Slice], copies: Sequence[tuple[Slice, Slice]] = ()) -> Stack:
    """Raises `DeclinedError` unless slices at distinct positions make one volume."""
    slices = sorted(slices, key=lambda item: item.height)
    first = slices[0].frame
    rows, columns = slices[0].instance.matrix
    limits.check_size(len(slices), rows, columns)
    heights = np.array([item.height for item in slices]) - slices[0].height
    length = float(heights[-1])
    if length < limits.MIN_LENGTH_MM:
        count = "a single slice" if len(slices) == 1 else f"{len(slices)} slices over {length:.0f} mm"
        raise UnfinishedError(f"It has {count}: too short for a chest CT.")

    usual = _usual_steps(slices, np.diff(heights))
    field = max(rows * first.pixel_spacing[0], columns * first.pixel_spacing[1])
    limits.check_extent(length, field, float(usual.max()))
    even = np.abs(heights - np.linspace(0, length, len(slices))).max() <= JITTER_STEPS * usual.min()
    planes = len(slices) if even else max(len(slices), round(length / usual.min()) + 1)
    limits.check_size(planes, rows, columns)
    levels = np.linspace(0, length, planes)

    positions = np.array([item.frame.position for item in slices])
    travel = positions[-1] - positions[0]
    drift = np.linalg.norm(positions - positions[0] - np.outer(heights / length, travel), axis=1).max()
    if drift > max(MAX_DRIFT_MM, *first.pixel_spacing):
        raise DeclinedError(f"The slices are not in line: they shift sideways by up to {drift:.1f} mm.")

    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.orientation[:3], first.pixel_spacing[1])
    affine[:3, 1] = np.multiply(first.orientation[3:], first.pixel_spacing[0])
    affine[:3, 2] = travel / (planes - 1)  # from positions, so that gantry tilt shows as shear
    affine[:3, 3] = positions[0]
    return Stack(
        slices=tuple(slices),
        grid=Grid((planes, rows, columns), affine),
        slice_of_plane=_nearest(heights, levels),
        plane_of_slice=_nearest(levels, heights),
        step_mm=length / (len(slices) - 1),
        copies=tuple(copies),
    )


def _usual_steps(slices: Sequence[Slice], steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """The step that goes with each slice thickness. Raises `UnfinishedError` at a longer one."""
    thickness = np.array([item.frame.thickness or 0.0 for item in slices]).round(1)
    thicker = np.maximum(thickness[:-1], thickness[1:])
    usual = np.empty_like(steps)
    for value in np.unique(thicker):
        same = thicker == value
        # A low quantile, since most steps of a half-sent, shuffled series are gaps.
        usual[same] = np.quantile(steps[same] if same.sum() > 2 else steps, 0.25, method="lower")
    if (gaps := steps > GAP_STEPS * usual).any():
        count = "a gap" if gaps.sum() == 1 else f"{gaps.sum()} gaps"
        raise UnfinishedError(
            f"Slices are missing: it has {count} of up to {steps[gaps].max():.3g} mm "
            f"between slices that are otherwise {usual[gaps].max():.3g} mm apart."
        )
    return usual


def _nearest(sorted_values: NDArray[np.float64], wanted: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.searchsorted((sorted_values[1:] + sorted_values[:-1]) / 2, wanted)
