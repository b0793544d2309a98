"""The extraction settings of the four studies that Hilum implements. All use 1 mm voxels and 64 bins."""

from collections.abc import Mapping
from types import MappingProxyType

from hilum.radiomics.names import DEFAULT_FEATURES, REDUNDANT_FEATURES
from hilum.radiomics.settings import Settings

_CLASSES = [group for group, _ in Settings().features]
_FILTERS = dict.fromkeys(
    ("Original", "Wavelet", "LoG", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient")
)

PRESETS: Mapping[str, Settings] = MappingProxyType(
    {
        "diagnosis": Settings(resize_box=(216, 296)),
        "covid-vs-cap": Settings(image_types=_FILTERS, sigma=(1.0, 3.0), pad_distance=10),
        "corads": Settings(
            image_types=_FILTERS | {"LBP2D": None},
            features=[*_CLASSES, "collage"],
            sigma=(1.0, 2.0, 3.0),
            pad_distance=10,
        ),
        "severity": Settings(
            features={
                group: DEFAULT_FEATURES[group] + REDUNDANT_FEATURES.get(group, ()) for group in _CLASSES
            }
        ),
    }
)
