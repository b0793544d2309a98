"""From few patients to many: what is simulated on a batch, in what order and how often."""

import torch

from hilum.segmentation.slices import blur
from hilum.segmentation.training import decoys, disease
from hilum.segmentation.training.batch import Batch


def augment(batch: Batch, decoy_share: float) -> None:
    """`decoy_share` of the samples become phantoms, and as many again other parts of the body."""
    batch.apply(disease.add_haze, 0.3)
    batch.apply(disease.add_lateral_haze, 0.02)
    batch.apply(disease.add_emphysema, 0.05)
    batch.apply(disease.borrow_lesions, 0.25)
    batch.apply(disease.add_ground_glass, 0.1)
    batch.apply(disease.add_consolidation, 0.1)
    batch.apply(disease.add_effusion, 0.08)
    batch.apply(disease.remove_lung, 0.03)
    batch.apply(decoys.add_gas, 0.12)
    batch.apply(decoys.leave_chest, decoy_share)
    batch.apply(decoys.become_phantom, decoy_share)
    batch.apply(decoys.remove_table, 0.45)
    batch.apply(decoys.add_arms, 0.15)
    batch.apply(decoys.add_foam, 0.35)
    batch.apply(_add_contrast, 0.2)
    batch.apply(_thicken, 0.3)
    batch.apply(_change_kernel, 0.6)
    batch.apply(_recalibrate, 0.8)
    batch.apply(_add_noise, 0.5)
    batch.apply(decoys.narrow_field, 0.08)
    batch.apply(_drop_neighbour, 0.06)
    batch.apply(_reverse, 0.5)


def _add_contrast(batch: Batch) -> None:
    tissue = ((batch.hu + 900) / 930).clamp(0, 1) ** 2
    vascular = batch.lung | ((batch.texture(40) > 0) & (blur(batch.hu) > 0))
    batch.hu = batch.hu + batch.uniform(30, 220) * tissue * blur((vascular & (batch.opacity != 1)).float())


def _thicken(batch: Batch) -> None:
    batch.hu = batch.hu.lerp(batch.hu.mean(1, keepdim=True), batch.uniform(0, 0.8))


def _change_kernel(batch: Batch) -> None:
    batch.hu = batch.hu + batch.uniform(-1.4, 0.8) * (blur(batch.hu) - batch.hu)


def _recalibrate(batch: Batch) -> None:
    """Some training HU are rough estimates, so the networks must not lean on exact values."""
    tissue = ((batch.hu + 1000) / 1000).clamp(0, 1)
    bend = 1000 * (tissue ** batch.uniform(0.87, 1.2) - tissue)
    batch.hu = batch.hu + bend + batch.uniform(-25, 25) + 8 * batch.texture(80)


def _add_noise(batch: Batch) -> None:
    white = torch.randn_like(batch.hu)
    strength = batch.uniform(0, 1) ** 2 * 110 / batch.pixel_mm
    batch.hu = batch.hu + strength * torch.where(batch.chance(0.6), white, 2 * blur(white))


def _drop_neighbour(batch: Batch) -> None:
    """As at the end of a volume, or in a single slice."""
    batch.hu[:, 0] = batch.hu[:, 1]
    batch.hu[:, 2:] = torch.where(batch.chance(0.5), batch.hu[:, 1:2], batch.hu[:, 2:])


def _reverse(batch: Batch) -> None:
    batch.hu = batch.hu.flip(1)  # only the middle slice's labels are used from here on
