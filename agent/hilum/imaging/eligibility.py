"""What the headers alone say about whether a series can be an axial CT volume."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydicom.uid import UID

from hilum import about
from hilum.imaging import limits
from hilum.imaging.errors import DeclinedError
from hilum.imaging.header import Frame, Instance
from hilum.imaging.passes import split_passes
from hilum.imaging.sections import sound_sections
from hilum.imaging.stack import Slice, Stack, build_stack, normal

AXIAL_COSINE = np.cos(np.radians(35))  # gantries tilt by up to 30°
PROJECTIONS = re.compile(r"(?<![A-Z])(MIP|MI?NIP|(MAX|MIN)_IP|VRT)(?![A-Z])")  # also within "CT_SOM5 MIP"
HOUNSFIELD = ("HU", "HOUNSFIELD", "US")  # converters write US, for unspecified, on true HU


def find_stacks(instances: Sequence[Instance]) -> list[Stack]:
    """Every axial volume in a series, the longest first. Raises `DeclinedError` if there is none."""
    if any(instance.manufacturer == about.NAME and not instance.frames for instance in instances):
        raise DeclinedError("It is Hilum's own output.")
    if len({instance.patient for instance in instances}) > 1:
        raise DeclinedError("Its images name more than one patient.")
    frames = [(instance, frame) for instance in instances for frame in instance.frames]
    if not frames:
        raise DeclinedError(f"It is not a CT image series: {_kind(instances[0])}.")
    if len(frames) > limits.MAX_SERIES_FRAMES:
        raise DeclinedError(f"{len(frames)} images are past the limit of {limits.MAX_SERIES_FRAMES}.")

    faults = [_fault(frame) for _, frame in frames]
    usable = [pair for pair, fault in zip(frames, faults, strict=True) if fault is None]
    # A localizer or a reference image often rides along, but does not speak for the series.
    if len(usable) < len(frames) / 4:
        raise DeclinedError(Counter(filter(None, faults)).most_common(1)[0][0])

    passes = [each for group in _parallel_groups(usable) for each in split_passes(group)]
    passes.sort(key=lambda each: -round((each.slices[-1].height - each.slices[0].height) / 10))
    stacks, sections, refusals = [], [], []
    for each in passes:
        try:
            stacks.append(build_stack(each.slices, each.copies))
        except DeclinedError as refusal:
            refusals.append(refusal)
            sections += sound_sections(each, refusal)
    if not (stacks or sections):
        raise refusals[0]
    return stacks + sections


def _kind(instance: Instance) -> str:
    name = UID(instance.sop_class_uid).name.removesuffix(" Storage")
    return f"{name}, modality {instance.modality}" if instance.modality else name


def _fault(frame: Frame) -> str | None:
    if "LOCALIZER" in frame.image_type:
        return "It is a localizer, not a volume."
    if projection := PROJECTIONS.search(" ".join(frame.image_type)):
        return f"It is a projection ({projection[0]}), not plain slices."
    if frame.rescale_type and not frame.rescale_type.startswith(HOUNSFIELD):
        return f"Its values are in {frame.rescale_type}, not in Hounsfield units."
    for name, value in (
        ("ImagePositionPatient", frame.position),
        ("ImageOrientationPatient", frame.orientation and _is_orthonormal(frame.orientation)),
        ("PixelSpacing", frame.pixel_spacing and min(frame.pixel_spacing) >= limits.MIN_PIXEL_MM),
    ):
        if not value:
            return f"Its images have no valid {name}, so their geometry is unknown."
    ax, ay, az, bx, by, bz = frame.orientation
    if abs(ax * by - ay * bx) < AXIAL_COSINE:
        planes = {"a sagittal": ay * bz - az * by, "a coronal": az * bx - ax * bz}
        plane = next((name for name, cosine in planes.items() if abs(cosine) > AXIAL_COSINE), "an oblique")
        return f"It is {plane} reformat, not an axial series."
    return None


def _is_orthonormal(orientation: tuple[float, ...]) -> bool:
    ax, ay, az, bx, by, bz = orientation
    products = (ax * ax + ay * ay + az * az - 1, bx * bx + by * by + bz * bz - 1, ax * bx + ay * by + az * bz)
    return max(map(abs, products)) < 0.02


def _parallel_groups(frames: list[tuple[Instance, Frame]]) -> list[list[Slice]]:
    """Slices that share a matrix, a pixel size and an orientation, give or take rounding."""
    shapes = np.array(
        [(*instance.matrix, *frame.pixel_spacing, *frame.orientation) for instance, frame in frames]
    )
    positions = np.array([frame.position for _, frame in frames])
    groups: list[list[Slice]] = []
    left = np.arange(len(frames))
    while len(left):
        if len(groups) == limits.MAX_GEOMETRIES:
            raise DeclinedError(f"Its images have more than {len(groups)} orientations or pixel sizes.")
        alike = np.abs(shapes[left] - shapes[left[0]]).max(axis=1) < 2e-3
        members, left = left[alike], left[~alike]
        heights = positions[members] @ normal(frames[members[0]][1].orientation)
        pairs = zip(members.tolist(), heights.tolist(), strict=True)
        groups.append([Slice(frames[i][0], frames[i][1], height) for i, height in pairs])
    return groups
