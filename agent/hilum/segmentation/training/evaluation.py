"""Cross-validation scores: the whole segmenter, on patients that none of its networks saw."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from hilum.imaging.volume import Volume
from hilum.segmentation.lobes import estimate_lobes
from hilum.segmentation.masks import LUNG_OF_LOBE, Lobe, Lung, Masks
from hilum.segmentation.networks import UNet, weight_file
from hilum.segmentation.overlap import dice
from hilum.segmentation.segmenter import Segmenter
from hilum.segmentation.training.cases import UNKNOWN, Case, Kind, LobeCase
from hilum.segmentation.training.recipe import recipe_of
from hilum.segmentation.training.scores import summarise, summarise_icc

Scores = dict[str, float]
Report = dict[str, Any]

MIN_INVOLVEMENT = 1.0  # percent; below it, Dice says little


def evaluate(scans: Sequence[Case], shapes: Sequence[LobeCase], runs: Path, device: str = "auto") -> Report:
    """Score each `runs/fold*` on its left-out patients. A patient's scans are averaged first."""
    by_patient: dict[str, list[Scores]] = defaultdict(list)
    by_scan = {}
    for folder in sorted(runs.glob("fold*")):
        fold = recipe_of(folder).fold
        if fold is None:
            raise ValueError(f"{folder} was trained on every patient, so it cannot be scored")
        segmenter = Segmenter(device, folder)
        for case in (case for case in scans if case.fold == fold):
            by_scan[case.name] = score_scan(segmenter, case)
            by_patient[case.patient].append(by_scan[case.name])
        net = UNet.load(weight_file(folder, "lobes")).freeze(segmenter.device)
        for shape in (shape for shape in shapes if shape.fold == fold):
            by_patient[shape.name].append(score_lobes(net, shape))
    if not by_patient:
        raise ValueError(f"{runs} holds no trained fold with patients to score")

    columns: dict[str, list[float]] = defaultdict(list)
    for rows in by_patient.values():
        for key in {key for row in rows for key in row}:
            columns[key].append(float(np.mean([row[key] for row in rows if key in row])))
    summary: Report = {key: summarise(values) for key, values in sorted(columns.items())}
    if len(columns["outlined_percent"]) > 1:
        summary["involvement_icc"] = summarise_icc(columns["outlined_percent"], columns["found_percent"])
    return {"summary": summary, "scans": by_scan}


def score_scan(segmenter: Segmenter, case: Case) -> Scores:
    masks = segmenter.segment(case.volume)
    found, empty = _involvement(masks), not masks.lungs.any()
    scores = _steadiness(segmenter, case.volume, masks) | {"doubted": float(bool(masks.doubts) or empty)}
    if case.expert_slices:
        lungs, truth = masks.lungs[case.expert_slices], case.sides[case.expert_slices]
        known = truth != UNKNOWN
        scores["lung_dice"] = float(np.mean([dice((lungs == side) & known, truth == side) for side in Lung]))
    if case.kind == Kind.OUTLINED:
        lesions = case.opacity == 1
        lung = masks.lungs > 0 if (case.sides == UNKNOWN).all() else case.sides > 0
        outlined = float(100 * lesions.sum() / (lung | lesions).sum())
        scores |= {
            "outlined_percent": outlined,
            "found_percent": found,
            "percent_error": abs(found - outlined),
        }
        if outlined >= MIN_INVOLVEMENT:
            scores["opacity_dice"] = dice(masks.opacities > 0, lesions)
            scores["lesions_inside_lung"] = float((masks.lungs[lesions] > 0).mean())
    elif case.kind in (Kind.CLEAR, Kind.HAZY) and not empty:
        scores[f"false_percent_{case.kind}"] = found
    return scores


@torch.inference_mode()
def score_lobes(net: UNet, case: LobeCase) -> Scores:
    """Lobe Dice from the outlined lungs, whose volume is already cropped to them."""
    sides = LUNG_OF_LOBE[case.lobes]
    coarse = estimate_lobes(net, torch.from_numpy(sides).to(net.head.weight.device)).logits
    logits = F.interpolate(coarse[None], sides.shape, mode="trilinear")[0].cpu().numpy()
    for lobe in Lobe:
        logits[lobe - 1, sides != lobe.lung] = -np.inf
    lobes = (logits.argmax(axis=0) + 1) * (sides > 0)
    each = {lobe: dice(lobes == lobe, case.lobes == lobe) for lobe in Lobe}
    return {
        f"lobe_dice/{case.source}": float(np.mean(list(each.values()))),
        f"middle_lobe_dice/{case.source}": each[Lobe.RIGHT_MIDDLE],
    }


def _involvement(masks: Masks) -> float:
    return 100 * int(np.count_nonzero(masks.opacities)) / max(1, int(np.count_nonzero(masks.lungs)))


def _steadiness(segmenter: Segmenter, volume: Volume, masks: Masks) -> Scores:
    """How far lung volume and involvement move when the same scan is simulated another way."""
    hu = volume.hu.astype(np.float32)
    sharp = 2 * hu - ndimage.uniform_filter(hu, (1, 3, 3)) + np.random.default_rng(0).normal(0, 30, hu.shape)
    copies = {"sharp": (sharp, 1), "rolled": (ndimage.rotate(hu, 130, (1, 2), order=1, cval=-1000), 1)}
    if volume.spacing[0] <= 4:
        copies["thick"] = ((hu[:-1:2] + hu[1::2]) / 2, 2)
    lung = max(1, int(np.count_nonzero(masks.lungs)))
    scores = {}
    for name, (copy, thickness) in copies.items():
        other = segmenter.segment(Volume(copy.astype(np.int16), volume.affine * (1, 1, thickness, 1)))
        scores[f"lung_change_percent/{name}"] = float(
            100 * abs(thickness * np.count_nonzero(other.lungs) / lung - 1)
        )
        scores[f"involvement_change/{name}"] = abs(_involvement(other) - _involvement(masks))
    return scores
