"""Radiomic features with pyradiomics' names and values, fast enough for whole lungs."""

from hilum.radiomics.extraction import VERSION, extract, warm_up
from hilum.radiomics.settings import Settings

__all__ = ["VERSION", "Settings", "extract", "warm_up"]
