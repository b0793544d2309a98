"""Simulated things that hold air and are not lung."""

import torch

from hilum.imaging.volume import AIR_HU
from hilum.segmentation.slices import blur
from hilum.segmentation.training.batch import Batch, grow


def remove_table(batch: Batch) -> None:
    """The table must not tell where the back is: not every patient lies on it."""
    batch.hu = torch.where(grow(batch.body), batch.hu, -1000)


def add_foam(batch: Batch) -> None:
    """A table, head rest or vacuum cushion on any side of the body, often in a thin shell."""
    away = batch.uniform(40, 190) * torch.where(batch.chance(0.7), 1, -1)
    along, half_height, half_width = batch.uniform(-40, 40), batch.uniform(25, 110), batch.uniform(100, 260)
    beside = batch.outline(along, 1.3 * away, half_width, half_height)
    reach = torch.where(batch.chance(0.3), beside, batch.outline(away, along, half_height, half_width))
    foam = batch.uniform(-980, -650) + batch.uniform(0, 40) * batch.texture(4)
    shell = (reach > 1 - batch.uniform(1, 7) / half_height) & batch.chance(0.7)
    added = torch.where(shell, batch.uniform(-500, 200), foam)
    batch.hu = torch.where((reach < 1) & ~batch.body, batch.hu.maximum(blur(added)), batch.hu)


def add_arms(batch: Batch) -> None:
    for side in (-1, 1):
        radius = batch.uniform(30, 55)
        reach = batch.outline(batch.uniform(-60, 70), side * batch.uniform(170, 225), radius, radius)
        arm = torch.where(reach < 0.25, 400, torch.where(reach < 0.75, 50.0, -100.0))
        batch.paint((reach < 1) & ~batch.body, arm)


def add_gas(batch: Batch) -> None:
    """Bowel loops or sinuses, in soft tissue away from the lungs."""
    span = 2 * round(7 / batch.pixel_mm) + 1
    room = ~grow((batch.sides > 0) | ~batch.body, span)
    coarse = torch.where(batch.chance(0.5), batch.texture(22), batch.texture(50))
    pockets = (coarse + 0.15 * batch.texture(8)) * blur(room.float(), span) > batch.uniform(0.5, 1.5)
    folds = (batch.texture(18).abs() < batch.uniform(-0.05, 0.15)).float()
    stool = batch.chance(0.35) * (batch.uniform(100, 600) + 280 * batch.texture(4)).clamp(0, 1000)
    batch.paint(pockets & room, -1000 + stool.maximum(900 * blur(folds)))


def leave_chest(batch: Batch) -> None:
    """An abdomen, a pelvis or a neck, which the data lack: organs and fat in place of lungs, then gas."""
    organs = torch.where(batch.texture(35) > batch.uniform(-1, 0.5), batch.uniform(20, 120), -100)
    batch.paint(grow(batch.sides > 0, 5) & batch.body, blur(organs))
    add_gas(batch)


def become_phantom(batch: Batch) -> None:
    """A plastic or bony shell that holds air or water, air cells and rods, and no vessels."""
    half_height, half_width = batch.uniform(60, 140), batch.uniform(70, 190)
    y, x = batch.uniform(-30, 30), batch.uniform(-30, 30)
    reach = batch.outline(y, x, half_height, half_width)
    plastic, air = batch.uniform(-100, 300), batch.uniform(-1010, -960)
    hollow = reach < 1 - batch.uniform(2, 25) / half_height
    filling = torch.where(batch.chance(0.5), air, batch.uniform(-20, 60))
    hu = torch.where(hollow, filling, torch.where(reach < 1, plastic, -1000))
    for side in (-1, 1):
        size = batch.uniform(0.1, 0.8) * half_height, batch.uniform(0.1, 0.42) * half_width
        cell = batch.outline(y + batch.uniform(-20, 20), x + side * half_width * 0.47, *size)
        wall = torch.where(cell < batch.uniform(0.8, 0.97), air, plastic)
        hu = torch.where((cell < 1) & batch.chance(0.6), wall, hu)
    rods = hollow & (batch.texture(20)[:, 1:2] > batch.uniform(1, 3.5))
    batch.hu = blur(torch.where(rods, plastic, hu))
    batch.sides, batch.opacity, batch.body = batch.sides * 0, batch.opacity * 0, reach < 1


def narrow_field(batch: Batch) -> None:
    """A small reconstruction circle, which may cut through the chest wall and the lungs."""
    y, x = batch.millimetres
    distance = torch.hypot(y - batch.uniform(-25, 25), x - batch.uniform(-25, 25))
    batch.paint((distance > batch.uniform(110, 190)).expand_as(batch.hu), AIR_HU)
