"""Simulated changes inside the chest: some are opacities, and some only look like them."""

import torch
from torch import Tensor

from hilum.segmentation.masks import Lung
from hilum.segmentation.slices import blur
from hilum.segmentation.training.batch import Batch, grow


def add_haze(batch: Batch) -> None:
    """A shallow breath: the lung is denser throughout, and most where it is lowest. Not an opacity."""
    prone = batch.chance(0.08)
    lung = torch.where(prone, batch.lung.flip(2), batch.lung)
    height, depth = _height_and_depth(lung, batch.pixel_mm)
    slope = batch.uniform(0, 0.33) * torch.exp(-height / batch.uniform(25, 110))
    band = batch.chance(0.5) * batch.uniform(0, 0.35) * torch.exp(-depth / batch.uniform(3, 12) - height / 40)
    dependent = torch.where(prone, (slope + band).flip(2), slope + band)
    mottle = 1 + batch.uniform(0, 0.14) * batch.texture(40) + batch.uniform(0, 0.16) * batch.texture(7)
    _displace_air(batch, (0.27 * batch.uniform(0, 1) ** 1.5 + dependent) * mottle * _parenchyma(batch))
    batch.hu = batch.hu.lerp(blur(batch.hu), batch.chance(0.6) * batch.uniform(0, 1))  # breathing blurs


def add_lateral_haze(batch: Batch) -> None:
    """In a patient who lies on one side, the lower lung is the denser."""
    downwards = batch.millimetres[1] * torch.where(batch.chance(0.5), 1, -1)
    _displace_air(batch, batch.uniform(0.05, 0.35) * torch.sigmoid(downwards / 45 - 1) * _parenchyma(batch))


def add_emphysema(batch: Batch) -> None:
    """Holes and bullae are lung, and the ordinary tissue between them is no opacity."""
    grain = torch.where(batch.chance(0.5), batch.texture(7), batch.texture(30))
    holes = (grain + 0.7 * batch.texture(60) > batch.uniform(-0.8, 1.2)) & (batch.opacity != 1)
    inner = blur(batch.lung.float()) > 0.95
    share = blur((holes & inner & (batch.hu < batch.uniform(-750, -400))).float()) * batch.uniform(0.6, 1)
    batch.hu = batch.hu + share * (-990 - batch.hu)


def borrow_lesions(batch: Batch) -> None:
    """Give a sample another's real lesions, so that a scanner's look never predicts clear lungs."""
    region = (batch.opacity.roll(1, 0) == 1) & batch.lung
    gain = (batch.hu.roll(1, 0) - batch.hu).clamp(min=0)
    batch.hu = batch.hu + blur(region.float()) * batch.uniform(0.7, 1.0) * gain
    batch.opacity = batch.opacity.masked_fill(region, 1)


def add_ground_glass(batch: Batch) -> None:
    """Patches, mostly at the pleura, from a few to most of the lung."""
    shape = _lesion_shape(batch) - batch.uniform(0.2, 2.4) + 1.5 * batch.chance(0.12)
    share = batch.uniform(0.2, 0.6) * (
        1 + 0.2 * batch.texture(20) + batch.uniform(0.05, 0.25) * batch.texture(3)
    )
    _add_lesion(batch, shape, share, edge=batch.uniform(0.04, 0.25))


def add_consolidation(batch: Batch) -> None:
    """Airless lung, as dense as the chest wall that it lies against, with a few open bronchi."""
    height, _ = _height_and_depth(batch.lung, batch.pixel_mm)
    shape = _lesion_shape(batch) - batch.uniform(0.8, 2.4) + batch.uniform(0, 2.5) * torch.exp(-height / 50)
    bronchi = (batch.texture(14).abs() < 0.12) & (batch.texture(14) > batch.uniform(0, 1.5))
    aerated = (batch.texture(4) + 0.7 * batch.texture(25) - batch.uniform(0.6, 2.6)).clamp(0, 0.7)
    share = (batch.uniform(0.9, 1.08) - aerated) * (1 - 0.9 * blur(bronchi.float()))
    halo = batch.uniform(0.01, 0.5)
    _add_lesion(batch, shape, share.clamp(0, 1) * (0.45 + 0.55 * (shape / halo).clamp(0, 1)), edge=0.05)


def add_effusion(batch: Batch) -> None:
    """A smooth crescent of fluid behind one lung or both. It is neither lung nor opacity."""
    for side in Lung:
        lung = batch.sides == side
        height, depth = _height_and_depth(lung, batch.pixel_mm)
        thickness = batch.chance(0.7) * batch.uniform(5, 40)
        fluid = depth < thickness * (1 - height / (30 + 2 * thickness))
        fluid = (blur((fluid & grow(lung, 5)).float(), 5) > 0.5) & grow(lung)
        batch.paint(fluid, batch.uniform(-5, 25) + 8 * batch.texture(2))


def remove_lung(batch: Batch) -> None:
    """After a pneumonectomy, fluid and scar fill one side."""
    side = torch.where(batch.chance(0.5), Lung.LEFT, Lung.RIGHT)
    batch.paint(grow(batch.sides == side, 5), batch.uniform(0, 30) + 10 * batch.texture(3))


def _lesion_shape(batch: Batch) -> Tensor:
    """A field whose high ground makes lesions."""
    pleural = 1 - blur(batch.lung.float(), 2 * round(9 / batch.pixel_mm) + 1)
    coarse = torch.where(batch.chance(0.5), batch.texture(30), batch.texture(65))
    return coarse + 0.25 * batch.texture(12) + 0.1 * batch.texture(4) + batch.uniform(0, 2) * pleural


def _add_lesion(batch: Batch, shape: Tensor, share: Tensor, edge: Tensor | float) -> None:
    _displace_air(batch, share * torch.sigmoid(2 * shape / edge) * _parenchyma(batch))
    batch.opacity = batch.opacity.masked_fill((shape > 0) & batch.lung, 1)


def _displace_air(batch: Batch, share: Tensor) -> None:
    """Replace a share of each pixel's air with tissue, which leaves vessels and pleura as they are."""
    batch.hu = batch.hu + share.clamp(0, 1) * (35 - batch.hu).clamp(min=0)


def _parenchyma(batch: Batch) -> Tensor:
    # Slightly more than the outline, or a dark rim would give the simulation away.
    return (4 * blur(batch.lung.float(), 5)).clamp(max=1)


def _height_and_depth(lung: Tensor, pixel_mm: float) -> tuple[Tensor, Tensor]:
    """Millimetres above the lowest point of a supine lung, and of lung straight behind each pixel."""
    from_back = lung.flip(2)
    height = (from_back.any(3, keepdim=True).cumsum(2) > 0).cumsum(2)
    return height.flip(2) * pixel_mm, from_back.float().cumsum(2).flip(2) * pixel_mm
