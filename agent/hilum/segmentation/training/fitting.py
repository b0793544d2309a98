"""The training loop that all networks share."""

import logging
import math
import time
from pathlib import Path

import torch

from hilum.segmentation.networks import UNet, cpu_has_bfloat16
from hilum.segmentation.training.tasks import Task

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
_STEPS_PER_DRAW = 4  # augmentation is many small kernels, so it is cheaper on several batches at once


def fit(net: UNet, task: Task, steps: int, batch_size: int, rate: float, seed: int, checkpoint: Path) -> None:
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
            optimiser.param_groups[0]["lr"] = rate * _schedule(done, steps)
            with torch.autocast(
                device.type, torch.bfloat16, enabled=device.type == "cuda" or cpu_has_bfloat16()
            ):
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


def _schedule(done: int, steps: int) -> float:
    """A short warm-up, then a cosine down to zero."""
    return min(1.0, (done + 1) / min(200, steps / 10)) * (1 + math.cos(math.pi * done / steps)) / 2
