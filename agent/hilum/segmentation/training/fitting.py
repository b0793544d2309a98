"""The training loop that all three networks share."""

import logging
import math
import time
from pathlib import Path

import torch

from hilum.segmentation.networks import UNet
from hilum.segmentation.training.tasks import Task

log = logging.getLogger(__name__)

PEAK_RATE = 3e-3
CHECKPOINT_SECONDS = 30.0
_STEPS_PER_DRAW = 8  # augmentation is many small kernels, so it is cheaper on several batches at once


def fit(net: UNet, task: Task, steps: int, batch_size: int, seed: int, checkpoint: Path) -> None:
    """Train in place, going on from `checkpoint` if it exists, with the examples it would have drawn."""
    device = net.head.weight.device
    optimiser = torch.optim.AdamW(net.parameters(), betas=(0.9, 0.99), weight_decay=0.05, fused=True)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        net.load_state_dict(state["net"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
    net.train()
    saved = time.monotonic()
    while done < steps:
        torch.manual_seed(seed * 1_000_003 + done)
        drawn = task.draw(batch_size * min(_STEPS_PER_DRAW, steps - done))
        for inputs, *targets in zip(*(tensor.split(batch_size) for tensor in drawn), strict=True):
            optimiser.param_groups[0]["lr"] = _rate(done / steps, warm=(done + 1) / min(200, steps / 10))
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                logits = net(inputs)
            loss = task.loss(logits, targets)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 2.0)
            optimiser.step()
            done += 1
        if done == steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
            log.info("%s: step %d of %d, loss %.3f", checkpoint.stem, done, steps, loss.item())
            partial = checkpoint.with_suffix(".partial")
            torch.save({"net": net.state_dict(), "optimiser": optimiser.state_dict(), "done": done}, partial)
            partial.replace(checkpoint)
            saved = time.monotonic()


def _rate(progress: float, warm: float) -> float:
    return PEAK_RATE * min(1.0, warm) * (1 + math.cos(math.pi * progress)) / 2
