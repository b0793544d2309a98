"""A study with a person's corrections in place of the automatic masks."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hilum.analysis.coverage import assess_coverage
from hilum.analysis.measurements import measure
from hilum.analysis.study import Study
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.adapters.merging import with_lungs
from hilum.segmentation.mask_files import read_mask
from hilum.segmentation.masks import (
    CONSOLIDATION_HU,
    EFFUSION_LABEL,
    LUNG_OF_LOBE,
    UNTYPED_LABEL,
    Masks,
    Opacity,
)
from hilum.segmentation.overlap import Mask


def edited(study: Study, files: Mapping[str, Path]) -> Study:
    """`files` may have lungs, lobes and opacities. Raises ValueError, which names the file at fault."""
    drawn = {}
    for kind, path in files.items():
        try:
            drawn[kind] = read_mask(path, kind, study.volume)
        except (DeclinedError, UnreadableError, ValueError) as error:
            raise ValueError(f"{path.name}: {error}") from None
    return redrawn(study, drawn)


def redrawn(study: Study, drawn: Mapping[str, Labels]) -> Study:
    volume, coverage = study.volume, study.coverage
    if any(labels.shape != volume.hu.shape for labels in drawn.values()):
        raise ValueError("The corrected masks were drawn on another volume.")
    masks = _merged(study.masks, drawn, volume)
    with suppress(DeclinedError):  # the automatic masks have shown that it is a chest
        coverage = assess_coverage(volume, masks)
    return Study(volume, masks, measure(volume, masks), coverage, *study.parts()[4:])


def _merged(own: Masks, drawn: Mapping[str, Labels], volume: Volume) -> Masks:
    """The lungs prevail over the lobes, and a drawn opacity is lung wherever it lies."""
    lobes = drawn.get("lobes", own.lobes)
    if "lungs" in drawn and not np.array_equal(drawn["lungs"], lungs := LUNG_OF_LOBE[lobes]):
        lobes = with_lungs(Masks(lungs, lobes, own.opacities), drawn["lungs"], volume).lobes
    if "opacities" in drawn:
        opacities = drawn["opacities"] * (drawn["opacities"] != EFFUSION_LABEL)
        untyped = opacities == UNTYPED_LABEL
        dense = volume.hu[untyped] > CONSOLIDATION_HU
        opacities[untyped] = np.where(dense, Opacity.CONSOLIDATION, Opacity.GROUND_GLASS)
        lobes = _grown(lobes, opacities > 0, volume)
    else:
        opacities = own.opacities * (lobes > 0)
    masks = Masks(LUNG_OF_LOBE[lobes], lobes, opacities)
    return masks if drawn.keys() & {"lungs", "lobes"} else replace(masks, doubts=own.doubts)


def _grown(lobes: Labels, wanted: Mask, volume: Volume) -> Labels:
    """Each wanted voxel outside the lungs joins the nearest lobe."""
    inside = lobes > 0
    new = np.nonzero(wanted & ~inside)
    if not len(new[0]):
        return lobes
    core = inside.copy()
    for axis in range(3):
        for shift in (-1, 1):
            core &= np.roll(inside, shift, axis)
    surface = np.nonzero(inside & ~core)  # a distance transform of the whole volume takes ten times as long
    tree = KDTree(np.column_stack(surface) * volume.spacing, balanced_tree=False)
    grown = lobes.copy()
    grown[new] = lobes[surface][tree.query(np.column_stack(new) * volume.spacing)[1]]
    return grown
