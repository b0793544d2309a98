"""Radiomic features with pyradiomics' names and values, fast enough for whole lungs."""

from hilum.radiomics.extraction import (
    VERSION,
    collage_maps,
    extract,
    extract_regions,
    filtered_images,
    warm_up,
)
from hilum.radiomics.featureextractor import RadiomicsFeatureExtractor
from hilum.radiomics.parameters import dump_settings, load_settings
from hilum.radiomics.presets import PRESETS
from hilum.radiomics.settings import Settings

__all__ = [
    "PRESETS",
    "VERSION",
    "RadiomicsFeatureExtractor",
    "Settings",
    "collage_maps",
    "dump_settings",
    "extract",
    "extract_regions",
    "filtered_images",
    "load_settings",
    "warm_up",
]
