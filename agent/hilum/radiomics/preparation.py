"""From a scan and its masks to scenes: normalised, resampled or cropped, resegmented and checked."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hilum.radiomics import grids
from hilum.radiomics.devices import Device
from hilum.radiomics.grids import Grid
from hilum.radiomics.normalisation import Normalise, normaliser
from hilum.radiomics.region import (
    Box,
    Image,
    Mask,
    Region,
    Spacing,
    bounding_box,
    extent,
    grown,
    joint,
    within,
)
from hilum.radiomics.resampling import resample_image, resample_mask
from hilum.radiomics.resegmentation import resegment
from hilum.radiomics.scan import Scan
from hilum.radiomics.scene import Roi, Scene
from hilum.radiomics.settings import Settings

log = logging.getLogger(__name__)

# Beyond this a length is in the wrong unit, and an error is better than a process killed for its memory.
MAX_VOXELS = 1e9


@dataclass(frozen=True, eq=False)
class _Placed:
    name: str
    mask: Mask
    box: Box
    window: Box


class Preparation:
    """With `skip_unusable`, a region that has no features is logged and left out, rather than an error."""

    def __init__(
        self, scan: Scan, masks: Mapping[str, Mask], settings: Settings, skip_unusable: bool
    ) -> None:
        self.scan, self.settings, self.skip_unusable = scan, settings, skip_unusable
        self.by_grid: dict[Grid | None, list[_Placed]] = defaultdict(list)
        for name, mask in masks.items():
            with self._blaming(name):
                self._place(name, mask)

    @property
    def voxels(self) -> int:
        """Roughly how much work there is."""
        return sum(
            math.prod(extent(each.window if grid else each.box))
            for grid, placed in self.by_grid.items()
            for each in placed
        )

    def scenes(self, device: Device) -> Iterator[Scene]:
        """One for each grid. Regions share one, unless a region is one voxel thick or boxes are resized."""
        normalise = normaliser(self.scan.voxels, self.settings)
        for grid, placed in self.by_grid.items():
            scene = self._scene(grid, placed, normalise, device)
            if scene.rois:
                yield scene

    def _place(self, name: str, mask: Mask) -> None:
        scan, settings = self.scan, self.settings
        if not mask.any():
            raise ValueError("the mask is empty")
        box, grid = bounding_box(mask), None
        floats = scan.voxels.dtype.kind == "f" and scan.frame == scan.mask_frame
        if floats and not np.isfinite(scan.voxels[box]).all(where=mask[box]):
            raise ValueError("the image has NaN or infinite voxels inside the mask")
        spacing = grids.new_spacing(box, scan.spacing, scan.axes, settings)
        if spacing and (scan.frame != scan.mask_frame or grids.changes_grid(scan.spacing, spacing, settings)):
            grid = grids.new_grid(box, mask.shape, scan.spacing, spacing, settings)
            window = grids.window(grid, box, settings)
            if (voxels := math.prod(extent(window))) > MAX_VOXELS:
                raise ValueError(
                    f"resampling from {scan.spacing} to {spacing} mm would make {voxels:.1e} voxels, "
                    f"past the limit of {MAX_VOXELS:.0e}"
                )
            if any(
                ruler.step >= 2 * (size - ruler.shift) for ruler, size in zip(grid, mask.shape, strict=True)
            ):
                raise ValueError(f"the mask is empty after resampling: one voxel of {spacing} mm outgrows it")
        elif spacing or settings.pre_crop or all(kind == "Original" for kind, _ in settings.image_types):
            window = grown(box, settings.pad_distance, mask.shape)
        else:
            window = tuple(slice(0, size) for size in mask.shape)
        self.by_grid[grid].append(_Placed(name, mask, box, window))

    def _scene(self, grid: Grid | None, placed: list[_Placed], normalise: Normalise, device: Device) -> Scene:
        scan, settings, window = self.scan, self.settings, joint(each.window for each in placed)
        if grid:
            image = resample_image(scan, normalise, grid, window, settings, device)
            spacing = grid[0].mm, grid[1].mm, grid[2].mm
        else:
            image, spacing = normalise(scan.voxels[window]), scan.spacing
        rois = []
        for each in placed:
            if grid:
                at, mask = (
                    each.window,
                    resample_mask(scan, each.mask, each.box, grid, each.window, settings, device),
                )
            else:
                at, mask = each.box, each.mask[each.box]
            with self._blaming(each.name):
                regions = _regions(image, mask, within(at, window), spacing, settings)
                rois.append(Roi(each.name, within(each.window, window), *regions))
        return Scene(image, spacing, scan.axes, rois, device, grid, window)

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not self.skip_unusable:
                raise ValueError(f"{name}: {error}" if name else error) from None
            log.warning("%s is left out: %s.", name, error)


def _regions(
    image: Image, mask: Mask, at: Box, spacing: Spacing, settings: Settings
) -> tuple[Region, Region, Region]:
    """As drawn, for shape and for intensities."""
    if not mask.any():
        raise ValueError(f"the mask is empty after resampling: it falls between voxels of {spacing} mm")
    drawn = form = region = _checked(Region(mask, spacing, at), settings)
    margin = max(max(each.distances) for _, each in [("", settings), *settings.per_image_type()])
    if settings.resegments:
        kept = resegment(image[drawn.box], drawn.inside, settings)
        if (count := np.count_nonzero(kept)) < 2:
            raise ValueError(f"resegmentation leaves {count} of the mask's {drawn.voxel_count} voxels")
        region = _checked(Region(kept, spacing, drawn.box), settings)
        if settings.resegment_shape:
            form = region
        elif settings.convention != "ibsi":  # pyradiomics crops the drawn mask to the box of what is left
            form = Region(drawn.inside[within(region.box, drawn.box)], spacing, region.box)
    return drawn, form, Region(region.inside, spacing, region.box, margin) if margin > 1 else region


def _checked(region: Region, settings: Settings) -> Region:
    if region.voxel_count == 1:
        raise ValueError("the mask holds one voxel, which has no texture")
    dimensions, fewest = sum(size > 1 for size in extent(region.box)), settings.minimum_roi_dimensions
    if dimensions < fewest:
        raise ValueError(f"the mask extends along {dimensions} axes, and minimumROIDimensions is {fewest}")
    if region.voxel_count <= (smallest := settings.minimum_roi_size or 0):
        raise ValueError(
            f"the mask holds {region.voxel_count} voxels, and minimumROISize asks for over {smallest}"
        )
    return region
