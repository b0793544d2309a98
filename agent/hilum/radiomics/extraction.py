"""From arrays to named features, filtered images and CoLlAGe maps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from hilum.radiomics import original_engine
from hilum.radiomics.collage.maps import maps
from hilum.radiomics.devices import choose_device, or_on_the_cpu
from hilum.radiomics.filters import FILTERS
from hilum.radiomics.kernels import thread_pool
from hilum.radiomics.measurement import Values, measure
from hilum.radiomics.preparation import Preparation
from hilum.radiomics.region import Image, Mask, Region
from hilum.radiomics.scan import Scan, mask_of, scan_of
from hilum.radiomics.scene import Scene
from hilum.radiomics.settings import Settings

# Raise this with any change that moves a value: caches, output UIDs and trained models depend on it.
VERSION = "1"

_DEFAULTS = Settings()


def extract(
    image: Image,
    mask: Mask,
    spacing: tuple[float, ...],
    settings: Settings = _DEFAULTS,
    *,
    device: str = "auto",
) -> Values:
    """The features of the masked region, by pyradiomics' names and in its order: by default its 107.

    The arrays and `spacing`, in millimetres, are (z, y, x) or (y, x). `device` is "auto", "cpu", "cuda" or
    "cuda:N". Raises ValueError for input that has no features, such as an empty mask.
    """
    return extract_regions(image, {"": mask}, spacing, settings, device=device)[""]


def extract_regions(
    image: Image,
    masks: Mapping[str, Mask],
    spacing: tuple[float, ...],
    settings: Settings = _DEFAULTS,
    *,
    device: str = "auto",
    skip_unusable: bool = False,
) -> dict[str, Values]:
    """`extract` for several masks, which may overlap. The image is resampled and filtered once for all.

    With `skip_unusable`, a mask that is empty or too small is left out of the result.
    """
    scan, volumes = scan_of(image, spacing), {name: mask_of(mask, image) for name, mask in masks.items()}
    if settings.engine == "pyradiomics":
        return original_engine.extract(scan, volumes, settings, skip_unusable)

    def work(on: str) -> dict[str, Values]:
        with prepared(scan, volumes, settings, on, skip_unusable) as scenes:
            return {name: values for scene in scenes for name, values in measure(scene, settings).items()}

    results = or_on_the_cpu(work, device)
    return {name: results[name] for name in masks if name in results}


def filtered_images(
    image: Image, spacing: tuple[float, ...], settings: Settings, *, device: str = "auto"
) -> Iterator[tuple[str, Image]]:
    """Each of the image types in `settings`, whole and on the image's own grid."""
    scan = scan_of(image, spacing)
    with prepared(scan, {"": np.ones(scan.voxels.shape, bool)}, _on_own_grid(settings), device) as (scene,):
        for kind, chosen in settings.per_image_type():
            for name, response in FILTERS[kind](scene, chosen):
                yield (
                    name,
                    _painted(response(scene.rois[0]), scene.rois[0].region, scene, scan).reshape(image.shape),
                )


def collage_maps(
    image: Image, mask: Mask, settings: Settings = _DEFAULTS, *, device: str = "auto"
) -> Iterator[tuple[str, Image]]:
    """The 26 CoLlAGe maps, or 13 in 2D, on the image's own grid and NaN outside the mask."""
    scan = scan_of(image, (1,) * image.ndim)
    with prepared(scan, {"": mask_of(mask, image)}, _on_own_grid(settings), device) as (scene,):
        for roi, each in maps(scene, settings):
            for name, values in each.items():
                yield name, _painted(values, roi.region, scene, scan).reshape(image.shape)


def warm_up(settings: Settings = _DEFAULTS) -> None:
    """Compile every kernel that these settings need for int16 images, or load it from the cache."""
    small = Settings(
        bin_count=8,
        image_types=[kind for kind, _ in settings.image_types],
        features={"shape" if group == "shape2D" else group for group, _ in settings.features},
        normalize=settings.normalize,
        convention=settings.convention,
        sigma=(1.0,),
    )
    image = np.arange(27, dtype=np.int16).reshape(3, 3, 3)
    extract(image, image > 0, (2.0, 2.0, 2.0), small, device="cpu")


@contextmanager
def prepared(
    scan: Scan, masks: Mapping[str, Mask], settings: Settings, device: str, skip_unusable: bool = False
) -> Iterator[Iterator[Scene]]:
    preparation = Preparation(scan, masks, settings, skip_unusable)
    with thread_pool(preparation.voxels) as pool:
        yield preparation.scenes(choose_device(device, pool, preparation.voxels))


def _on_own_grid(settings: Settings) -> Settings:
    return replace(settings, voxel_mm=None, resize_box=None)


def _painted(values: Image, region: Region, scene: Scene, scan: Scan) -> Image:
    volume = np.full(scan.voxels.shape, np.nan, np.promote_types(values.dtype, np.float32))
    volume[scene.window][region.box][region.inside] = values
    return volume
