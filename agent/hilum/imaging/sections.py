"""The sound stretches of a pass that is not one volume. A fault beyond the lungs need not matter."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hilum.imaging.errors import DeclinedError
from hilum.imaging.passes import Pass
from hilum.imaging.stack import GAP_STEPS, MAX_DRIFT_MM, Breach, Stack, build_stack

MIN_SECTION_MM = 150  # a shorter one cannot hold whole lungs


def sound_sections(whole: Pass, fault: DeclinedError) -> list[Stack]:
    slices = whole.slices
    if len(slices) < 3:
        return []
    steps = np.diff([item.height for item in slices])
    neighbours = np.pad(steps, 1, "reflect")
    gaps = steps > GAP_STEPS * np.minimum(neighbours[:-2], neighbours[2:])
    moves = np.diff([item.frame.position for item in slices], axis=0)
    sideways = moves - np.outer(steps, np.median(moves / steps[:, None], axis=0))
    breaks = np.flatnonzero(gaps | (np.linalg.norm(sideways, axis=1) > MAX_DRIFT_MM)) + 1

    stacks = []
    for start, stop in pairwise([0, *breaks.tolist(), len(slices)]):
        if slices[stop - 1].height - slices[start].height < MIN_SECTION_MM:
            continue
        try:
            stack = build_stack(slices[start:stop], whole.copies)
        except DeclinedError:
            continue
        stacks.append(replace(stack, breach=Breach(str(fault), below=start > 0, above=stop < len(slices))))
    return sorted(stacks, key=lambda stack: -stack.length_mm)
