"""A study with a person's corrections in place of the automatic masks."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from hilum.analysis.measurements import measure
from hilum.analysis.study import Study
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.volume import Labels, Volume
from hilum.segmentation.adapters.merging import with_lungs
from hilum.segmentation.mask_files import EFFUSION_LABEL, UNTYPED_LABEL, read_mask
from hilum.segmentation.masks import CONSOLIDATION_HU, LUNG_OF_LOBE, Masks, Opacity


def edited(study: Study, files: Mapping[str, Path]) -> Study:
    """`files` may have lungs, lobes and opacities. Raises ValueError, which names the file at fault."""
    drawn = {}
    for kind, path in files.items():
        try:
            drawn[kind] = read_mask(path, kind, study.volume)
        except (DeclinedError, UnreadableError, ValueError) as error:
            raise ValueError(f"{path.name}: {error}") from None
    masks = _merged(study.masks, drawn, study.volume)
    return Study(study.volume, masks, measure(study.volume, masks), *study.parts()[3:])


def _merged(own: Masks, drawn: Mapping[str, Labels], volume: Volume) -> Masks:
    """A drawn opacity is lung, wherever it lies. Then the lungs prevail over the lobes."""
    lobes = drawn.get("lobes", own.lobes)
    known = Masks(LUNG_OF_LOBE[lobes], lobes, own.opacities)
    lungs = drawn.get("lungs", known.lungs)
    if (opacities := drawn.get("opacities")) is not None:
        typed = np.where(
            volume.hu > CONSOLIDATION_HU, np.uint8(Opacity.CONSOLIDATION), np.uint8(Opacity.GROUND_GLASS)
        )
        opacities = np.where(opacities == UNTYPED_LABEL, typed, opacities) * (opacities != EFFUSION_LABEL)
        known, lungs = replace(known, opacities=opacities), _grown(lungs, opacities > 0, volume)
    if np.array_equal(lungs, known.lungs):
        return replace(known, opacities=known.opacities * (lungs > 0))
    return replace(with_lungs(known, lungs, volume), doubts=())


def _grown(lungs: Labels, wanted: np.typing.NDArray[np.bool_], volume: Volume) -> Labels:
    if lungs[wanted].all():
        return lungs
    (box,) = ndimage.find_objects(((lungs > 0) | wanted).astype(np.uint8))
    nearest = ndimage.distance_transform_edt(lungs[box] == 0, volume.spacing, False, return_indices=True)
    grown = lungs.copy()
    np.copyto(grown[box], lungs[box][tuple(nearest)], where=wanted[box])
    return grown
