"""An estimate of the lobes from the shape of the lungs alone."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from hilum.segmentation.masks import Lung
from hilum.segmentation.networks import UNet

LOBE_GRID = (32, 32, 48)


@dataclass(frozen=True, eq=False)
class LobeField:
    """Logits of the five lobes, on a grid stretched over the lungs' bounding box."""

    logits: Tensor  # (lobe, z, y, x)
    box: Tensor  # the first voxel along each axis, and the one after the last


def estimate_lobes(net: UNet, sides: Tensor) -> LobeField:
    """`sides` holds labels of `Lung`, with the patient's back towards +y."""
    box = bounding_boxes(sides[None])
    lungs = torch.stack([sides == side for side in Lung])[None].float()
    # In float32, a CPU gives one small volume a slow convolution: two copies take a quarter of the time.
    copies = 2 if sides.is_cpu and net.head.weight.dtype == torch.float32 else 1
    return LobeField(net(lobe_input(fit_to_box(lungs, box)).repeat(copies, 1, 1, 1, 1))[0], box[0])


def bounding_boxes(labels: Tensor) -> Tensor:
    """For a batch of label volumes, boxes indexed (volume, start or stop, axis)."""
    spans = []
    for others in ((2, 3), (1, 3), (1, 2)):
        filled = (labels.amax(others) > 0).byte()
        spans.append(torch.stack([filled.argmax(1), filled.shape[1] - filled.flip(1).argmax(1)], dim=1))
    return torch.stack(spans, dim=2)


def fit_to_box(masks: Tensor, boxes: Tensor) -> Tensor:
    """Average a batch of masks, indexed (volume, channel, z, y, x), over the cells of LOBE_GRID."""
    for axis, cells in enumerate(LOBE_GRID):
        start, stop = boxes[:, :, axis, None, None].unbind(1)
        width = (stop - start) / cells
        edge = start + width * torch.arange(cells, device=masks.device)
        voxel = torch.arange(masks.shape[2], device=masks.device)[:, None]
        overlap = F.relu(torch.minimum(edge + width, voxel + 1) - torch.maximum(edge, voxel))
        # Each product consumes the first spatial axis and appends its new form, so three restore the order.
        masks = torch.einsum("nczyx,nzk->ncyxk", masks, overlap / width)
    return masks


def lobe_input(lungs: Tensor) -> Tensor:
    """Add three coordinate channels to a batch of left and right lung masks on LOBE_GRID."""
    axes = [torch.linspace(-1, 1, cells, device=lungs.device) for cells in LOBE_GRID]
    coordinates = torch.stack(torch.meshgrid(axes, indexing="ij"))
    return torch.cat([lungs, coordinates.expand(len(lungs), -1, -1, -1, -1)], dim=1)
