"""All training slices on one device, drawn in randomly warped batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from hilum.imaging.volume import AIR_HU, Labels
from hilum.segmentation.cleanup import WALL_HU
from hilum.segmentation.grid import pooling
from hilum.segmentation.masks import Lung
from hilum.segmentation.slices import with_neighbours
from hilum.segmentation.training.batch import Batch, enlarge, uniform
from hilum.segmentation.training.cases import UNKNOWN, Case, Kind

# How often a patient is drawn. Outlined lesions are scarce, and haze is the main false alarm.
_WEIGHTS: dict[str, float] = {
    Kind.OUTLINED: 1.0,
    Kind.SLICE: 0.04,
    Kind.CLEAR: 0.25,
    Kind.HAZY: 0.45,
    Kind.OTHER: 0.35,
}


@dataclass(frozen=True)
class View:
    """How a network sees the slices."""

    pixel_mm: float
    shape: tuple[int, int]
    context_mm: tuple[float, float]  # two distances to the neighbouring slices, drawn equally often
    shift_mm: float
    lesion_weight: float  # how much more often a slice with a lesion is drawn


class SliceBank:
    def __init__(self, cases: Sequence[Case], view: View, device: torch.device) -> None:
        self.view = view
        scans = Counter(case.patient for case in cases)
        images, labels, pixels, triplets, weights = [], [], [], [], []
        first = 0
        for case in cases:
            pool = pooling(view.pixel_mm, np.array(case.spacing[1:]))
            hu = torch.from_numpy(case.hu).to(device).float()
            images.append((F.avg_pool2d(hu, pool.tolist()) - AIR_HU).half())
            body = _body(case) | ((case.sides > 0) & (case.sides < UNKNOWN))
            code = torch.from_numpy(case.sides + 4 * case.opacity + 16 * body).to(device)
            labels.append(code[:, pool[0] // 2 :: pool[0], pool[1] // 2 :: pool[1]])
            labels[-1] = labels[-1][:, : images[-1].shape[1], : images[-1].shape[2]]
            pixels.append(torch.tensor(pool * case.spacing[1:]).float().expand(len(hu), 2))
            reaches = [max(1, round(mm / case.spacing[0])) for mm in view.context_mm]
            triplets.append(first + torch.stack([with_neighbours(len(hu), r) for r in reaches], dim=1))
            weight = 1 + view.lesion_weight * (case.opacity == 1).any(axis=(1, 2))
            weights.append(
                torch.from_numpy(weight / weight.sum() * _WEIGHTS[case.kind] / scans[case.patient])
            )
            first += len(hu)
        self._images, self._labels = stack_centred(images), stack_centred(labels)
        self._extents = (torch.cat(pixels) * torch.tensor(self._images.shape[1:])).to(device)
        self._triplets, self._weights = torch.cat(triplets).to(device), torch.cat(weights).float().to(device)

    def draw(self, count: int) -> Batch:
        device = self._images.device
        centres = torch.multinomial(self._weights, count, replacement=True)
        index = self._triplets[centres, torch.randint(2, (count,), device=device)]
        mirror = uniform(count, 0, 1, device) < 0.4
        millimetres = self._positions(mirror)[:, None] + self._drift(index[:, 0] == index[:, 2])
        where = (millimetres * (2 / self._extents[centres].flip(1))[:, None, None, None]).flatten(0, 1)

        def warped(stack: Tensor, mode: str) -> Tensor:
            slices = stack[index.flatten(), None].float()
            return F.grid_sample(slices, where, mode, align_corners=False).view(count, 3, *self.view.shape)

        hu, code = warped(self._images, "bilinear") + AIR_HU, warped(self._labels, "nearest").byte()
        batch = Batch(hu, code % 4, code // 4 % 4, code >= 16, self.view.pixel_mm)
        # A side is a position relative to spine and sternum, so a mirrored left lung is a right one.
        batch.sides = torch.where(mirror & batch.lung, Lung.LEFT + Lung.RIGHT - batch.sides, batch.sides)
        return batch

    def _drift(self, single: Tensor) -> Tensor:
        """Makes up neighbours for a single slice. Plain copies would give away which set it is from."""
        sway = torch.randn(len(single), 2, 14, 18, device=single.device) * 2 * single[:, None, None, None]
        sway = enlarge(sway, self.view.shape).permute(0, 2, 3, 1)
        return torch.stack([-sway, 0 * sway, sway], dim=1)

    def _positions(self, mirror: Tensor) -> Tensor:
        """For each output pixel, the (x, y) millimetres from the centre of its source slice."""
        count, device, view = len(mirror), mirror.device, self.view

        def between(low: float, high: float) -> Tensor:
            return uniform(count, low, high, device)

        y, x = (view.pixel_mm * (torch.arange(n, device=device) - (n - 1) / 2) for n in view.shape)
        small_patient = between(0, 1) < 0.08
        zoom = between(-0.22, 0.22).exp() * (1 + small_patient * between(0.1, 0.6))
        x, y = x * zoom * between(0.88, 1.12) * (1 - 2 * mirror), y[:, None] * zoom
        angle = between(-0.2, 0.2) + between(-0.15, 0.15)
        turned = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], dim=1)
        bend = enlarge(4 * torch.randn(count, 2, 5, 6, device=device), view.shape)
        shift = view.shift_mm * torch.cat([between(-1, 1), between(-1, 1)], dim=1)
        return (turned + bend + shift).permute(0, 2, 3, 1)


def _body(case: Case) -> Labels:
    """Everything but the air that reaches the edge of its slice, and the thin shell of the table."""
    solid = ndimage.grey_opening((case.hu > WALL_HU).view(np.uint8), (1, 5, 5))
    air = np.pad(solid == 0, ((0, 0), (1, 1), (1, 1)), constant_values=True)
    pieces = np.stack([ndimage.label(plane)[0] for plane in air])
    return np.asarray(pieces[:, 1:-1, 1:-1] != pieces[:, :1, :1], np.uint8)


def stack_centred(stacks: Sequence[Tensor]) -> Tensor:
    height, width = (max(stack.shape[axis] for stack in stacks) for axis in (1, 2))
    spare = [(height - stack.shape[1], width - stack.shape[2]) for stack in stacks]
    pads = [(x // 2, x - x // 2, y // 2, y - y // 2) for y, x in spare]
    return torch.cat([F.pad(stack, pad) for stack, pad in zip(stacks, pads, strict=True)])
