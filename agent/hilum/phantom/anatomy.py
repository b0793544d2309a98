"""A chest from simple solids. Coordinates are LPS millimetres, with z = 0 at the lung bases."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hilum.imaging.volume import Volume

AIR, LUNG, FAT, MUSCLE, BLOOD, MARROW, BONE = -1000, -870, -100, 50, 40, 200, 550
GROUND_GLASS, CONSOLIDATION = -520, -20
FIELD_MM = 384.0
APEX_MM = 262.0

Array = NDArray[Any]
Point = tuple[float, float, float]


class Lesion(NamedTuple):
    centre: Point
    radius: float
    hu: float


LESIONS = (
    Lesion((-98, 38, 150), 34, GROUND_GLASS),
    Lesion((-72, 72, 85), 30, GROUND_GLASS),
    Lesion((-74, 78, 85), 15, CONSOLIDATION),
    Lesion((104, 30, 105), 30, GROUND_GLASS),
    Lesion((70, 52, 195), 22, GROUND_GLASS),
)


class Drawn(NamedTuple):
    """With the truth: where the lungs are, and the density of the lesion at each voxel, or 0."""

    volume: Volume
    lungs: NDArray[np.bool_]
    lesions: NDArray[np.int16]


def chest(lesions: Sequence[Lesion] = LESIONS, **options: Any) -> Volume:
    return draw_chest(lesions, **options).volume


def draw_chest(
    lesions: Sequence[Lesion] = LESIONS,
    *,
    pixel_mm: float = 1.0,
    step_mm: float = 2.5,
    span_mm: tuple[float, float] = (-30, 290),
    seed: int = 0,
) -> Drawn:
    random = np.random.default_rng(seed)
    across = np.arange(-FIELD_MM / 2, FIELD_MM / 2, pixel_mm, dtype=np.float32)
    levels = np.arange(*span_mm, step_mm)
    x, y = across[None, :], across[:, None]
    vessels = _vessels(random)
    hu = np.empty((len(levels), len(across), len(across)), np.int16)
    truth = np.zeros(hu.shape, bool), np.zeros_like(hu)
    for plane, lungs, marks, z in zip(hu, *truth, levels.tolist(), strict=True):
        image, lungs[:] = _section(x, y, z)
        tissue = np.full_like(image, LUNG) + 0.2 * y
        mottle = (
            ndimage.gaussian_filter(random.standard_normal(image.shape, np.float32), 2 / pixel_mm) / pixel_mm
        )
        for (cx, cy, cz), radius, density in lesions:
            if abs(z - cz) < 1.3 * radius:
                distance = np.sqrt((x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2) / radius
                distance += 0.12 * np.sin(x / 7 + z / 11) * np.cos(y / 8 - z / 9)
                tissue += np.clip((1 - distance) * 6, 0, 1) * (density + 450 * mottle - tissue)
                marks[lungs & (distance < 0.92)] = density
        _draw_vessels(tissue, vessels, z, step_mm, pixel_mm)
        image = ndimage.gaussian_filter(np.where(lungs, tissue + 90 * mottle, image), 0.7 / pixel_mm)
        plane[:] = (image + 14 * random.standard_normal(image.shape, np.float32)).clip(-1024)
    affine = np.diag([pixel_mm, pixel_mm, step_mm, 1.0])
    affine[:3, 3] = across[0], across[0], levels[0]
    return Drawn(Volume(hu, affine), *truth)


def _section(x: Array, y: Array, z: float) -> tuple[Array, Array]:
    """One axial slice without its lung tissue, and where the lungs are."""

    def oval(cx: float, cy: float, rx: float, ry: float, power: float = 2) -> Array:
        return np.asarray(np.abs((x - cx) / rx) ** power + np.abs((y - cy) / ry) ** power)

    def solid(cx: float, cy: float, cz: float, rx: float, ry: float, rz: float) -> Array:
        return oval(cx, cy, rx, ry) < 1 - ((z - cz) / rz) ** 2

    taper = float(np.interp(z, (0, 110, 170, 220, 250, 275), (1, 1, 0.93, 0.76, 0.56, 0.3)))
    rx, ry, cy = 133 * taper, 92 * taper, 4 + 26 * (1 - taper)
    cage = oval(0, cy, rx, ry, 2.5) ** 0.4
    spine = cy + ry - 34 * taper
    image = np.full(cage.shape, AIR, np.float32)
    image[(np.abs(y - 136 + x**2 / 2500) < 2) & (np.abs(x) < 180)] = MARROW  # the table
    image[oval(0, 6, 172, 122, 2.6) < 1] = FAT
    image[oval(0, 8, 158, 110, 2.6) < 1] = MUSCLE
    image[np.abs(cage - 1.06) * ry < 6] = FAT / 3
    ribs = np.sin((z - 0.5 * y - 0.1 * np.abs(x)) / 4.2) > 0.3
    image[(np.abs(cage - 1.06) * ry < 3.5) & ribs & ((y > -60) | (np.abs(x) > 70))] = BONE
    image[cage < 1] = FAT / 2
    image[oval(0, cy - ry - 7, 16, 5) < 1] = MARROW

    organs = [
        (solid(22, -32, 82, 68, 54, 62), BLOOD),
        (solid(-8, -28, 145, 19, 19, 60), BLOOD),
        (solid(16, -14, 140, 22, 24, 34), BLOOD),
        ((oval(24, spine - 26, 13, 13) < 1) & (z < 195), BLOOD),
        (solid(-58, -8, -25, 92, 104, 88), MUSCLE + 10),  # liver
        (solid(66, -8, -35, 84, 102, 80), MUSCLE),
    ]
    lungs = (cage < 1) & (np.abs(x) > np.interp(y, (-90, -50, -20, 30, 60), (3, 10, 25, 24, 14)) * taper**0.3)
    lungs &= (z > 0) & (np.hypot(np.abs(x) - 40, y - 26) < 9.5 * max(APEX_MM - z, 0) ** 0.6)
    for inside, density in organs:
        image[inside & (cage < 1)] = density
        lungs &= ~inside
    lungs &= oval(0, spine + 8, 25, 32) > 1
    image[(oval(0, spine + 24, 16, 15) < 1) | (oval(0, spine + 42, 4, 14) < 1)] = BONE
    image[oval(0, spine + 22, 8, 7) < 1] = BLOOD
    image[oval(0, spine, 18, 15) < 1] = BONE
    image[oval(0, spine, 16, 13) < 1] = MARROW
    if z > 135:
        fork = max(0.0, 165 - z)
        for side in (-1, 1):
            image[oval(side * fork * 0.8, 4, 8.5 - fork / 10, 8 - fork / 10) < 1] = AIR
    return image, lungs


def _vessels(random: np.random.Generator) -> Array:
    """Rows of x, y, z and radius along trees that branch from each hilum, and along loose twigs."""
    points = []
    for side in (-1, 1):
        starts = np.tile([side * 28.0, 10.0, 135.0], (20, 1))
        headings = random.normal([side * 0.8, 0.1, -0.1], [0.35, 0.7, 1.2], (20, 3))
        for length, radius in ((24, 3.0), (22, 2.0), (20, 1.3), (17, 0.8), (14, 0.55), (11, 0.4)):
            headings /= np.linalg.norm(headings, axis=1, keepdims=True)
            path = starts + np.arange(0, length, 0.6)[:, None, None] * headings
            points.append(np.pad(path.reshape(-1, 3), ((0, 0), (0, 1)), constant_values=radius))
            starts = np.repeat(path[-1], 2, axis=0)
            headings = np.repeat(headings, 2, axis=0) + random.normal(0, 0.42, starts.shape)
    for radius in (0.55, 0.8, 1.0):  # the trees leave bare patches, and real lung has none
        starts = random.uniform([-135, -90, 0], [135, 100, APEX_MM], (round(1500 / radius**2), 3))
        headings = starts - [0, 10, 135] + random.normal(0, 40, starts.shape)
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        path = starts + np.arange(0, 12, 0.8)[:, None, None] * headings
        points.append(np.pad(path.reshape(-1, 3), ((0, 0), (0, 1)), constant_values=radius))
    return np.concatenate(points)


def _draw_vessels(tissue: Array, vessels: Array, z: float, step_mm: float, pixel_mm: float) -> None:
    near = vessels[np.abs(vessels[:, 2] - z) < step_mm / 2 + vessels[:, 3] / 2]
    for radius in np.unique(near[:, 3]):
        columns, rows = ((near[near[:, 3] == radius, :2] + FIELD_MM / 2) / pixel_mm).astype(int).T
        reach = int(radius / pixel_mm)
        share = min(1.0, 2 * radius / step_mm, (radius / pixel_mm) ** 2)  # partial volume
        for dy, dx in (
            np.argwhere(np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach) - reach
        ):
            spot = (rows + dy).clip(0, len(tissue) - 1), (columns + dx).clip(0, len(tissue) - 1)
            tissue[spot] = np.maximum(tissue[spot], LUNG + share * (BLOOD - LUNG))
