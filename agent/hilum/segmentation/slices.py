"""What goes into the 2D networks and what comes out, for training and inference alike."""

from collections.abc import Callable
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from hilum.imaging.volume import AIR_HU
from hilum.segmentation.compute import Compute
from hilum.segmentation.networks import UNet

PIXEL_MM = 1.5
CANVAS = (128, 192)  # the slice network is trained on this many pixels, and needs as much context
SURVEY_PIXEL_MM = 4.0
MAX_HU = 160  # some training volumes saturate just above this

# Output channels: the logits of background, left lung and right lung, then what the network adds.
SIDES = slice(0, 3)
OPACITY = 3  # of the slice network
BACK = slice(3, 5)  # of the survey network: the (y, x) direction of the patient's back


def scale_hu(hu: Tensor) -> Tensor:
    return (hu.clamp(AIR_HU, MAX_HU) + 450) / 400


def blur(images: Tensor, size: int = 3) -> Tensor:
    """A box mean over the last two axes. Torch's pooling is many times slower on a CPU."""
    height, width = images.shape[-2:]
    padded = F.pad(images, (size // 2,) * 4, mode="replicate")
    rows = reduce(
        Tensor.add_, (padded[..., i : i + height, :] for i in range(1, size)), padded[..., :height, :].clone()
    )
    return reduce(
        Tensor.add_, (rows[..., i : i + width] for i in range(1, size)), rows[..., :width].clone()
    ).div_(size**2)


def with_neighbours(count: int, reach: int = 1) -> Tensor:
    """For each of `count` slices, the indices of the three that a network sees."""
    return (torch.arange(count)[:, None] + torch.tensor([-reach, 0, reach])).clamp(0, count - 1)


def predict(net: UNet, hu: Tensor, compute: Compute) -> Tensor:
    """Run a 2D network over a stack of slices. The result is indexed (channel, z, y, x)."""
    logits = hu.new_empty((net.outputs, *hu.shape))

    @torch.no_grad()
    def fill(index: Tensor) -> None:
        logits[:, index[:, 1]] = net(scale_hu(hu[index])).transpose(0, 1)

    triplets = with_neighbours(len(hu)).to(hu.device)
    if hu.is_cuda:
        in_batches(fill, triplets, 32)
    else:
        compute.each(fill, triplets.split(2))  # small batches stay in the cache
    return logits


def in_batches(work: Callable[[Tensor], None], items: Tensor, size: int) -> None:
    """A batch that a GPU has no room for is halved."""
    while len(items):
        try:
            work(items[:size])
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            size //= 2
        else:
            items = items[size:]


def lung_logit(logits: Tensor) -> Tensor:
    """The log odds of either lung, so that doubt about the side does not count against lung."""
    return torch.logaddexp(logits[1], logits[2]) - logits[0]


def sides_of(logits: Tensor) -> Tensor:
    """Labels of `Lung`, from logits with the channel first."""
    return (lung_logit(logits) > 0) * ((logits[2] > logits[1]).byte() + 1)
