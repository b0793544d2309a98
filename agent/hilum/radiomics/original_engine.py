"""The engine "pyradiomics": the original package, where it is installed."""

import logging
from collections.abc import Mapping
from typing import Any

from hilum.radiomics.itk import Frame
from hilum.radiomics.parameters import Parameters, own_settings
from hilum.radiomics.region import Mask
from hilum.radiomics.scan import Scan
from hilum.radiomics.settings import Settings

log = logging.getLogger(__name__)


def extractor(parameters: Parameters) -> Any:
    """`parameters` must come from `Parameters.of`: pyradiomics passes over a spelling that Hilum accepts."""
    if own := own_settings(parameters):
        raise ValueError(f"the engine pyradiomics lacks {', '.join(own)}")
    try:
        from radiomics.featureextractor import RadiomicsFeatureExtractor
    except ImportError as error:
        raise ValueError(
            f"the engine pyradiomics cannot be loaded ({error}). docs/radiomics.md says how to install it"
        ) from None

    # It would take an empty width for a number.
    def usable(settings: Mapping[str, Any] | None) -> dict[str, Any]:
        return {k: v for k, v in (settings or {}).items() if k != "engine" and (k, v) != ("binWidth", None)}

    original = RadiomicsFeatureExtractor(**usable(parameters.settings))
    original.enabledImagetypes = {name: usable(own) for name, own in parameters.image_types.items()}
    original.enabledFeatures = dict(parameters.features)
    return original


def extract(
    scan: Scan, masks: Mapping[str, Mask], settings: Settings, skip_unusable: bool
) -> dict[str, dict[str, float]]:
    parameters, count = Parameters.of(settings), len(scan.axes)
    parameters.settings["additionalInfo"] = False
    if spacing := parameters.settings["resampledPixelSpacing"]:
        del spacing[count:]
    original, results = extractor(parameters), {}
    frame = Frame(scan.spacing[::-1]) if count == 3 else Frame(scan.spacing[:0:-1], (0, 0), (1, 0, 0, 1))
    image = frame.image(scan.voxels)
    for name, mask in masks.items():
        try:
            results[name] = {
                key: float(value) for key, value in original.execute(image, frame.image(mask)).items()
            }
        except ValueError as error:
            if not skip_unusable:
                raise
            log.warning("%s is left out: %s", name, error)
    return results
