"""Hilum's public API: `analyse`, and what a plugin needs.

Names load on first use, so that the listener and `hilum --help` start without the numerical libraries.
"""

from typing import TYPE_CHECKING

from hilum.about import VERSION
from hilum.lazy import on_first_use

if TYPE_CHECKING:
    from hilum.analysis.findings import Detail, Finding, Priority
    from hilum.analysis.pipeline import analyse
    from hilum.analysis.plugins import plugin
    from hilum.analysis.result import Result
    from hilum.analysis.study import Region, Study
    from hilum.bundles.serving import load_model
    from hilum.imaging.discovery import find_series
    from hilum.reporting.outputs import write_outputs
    from hilum.segmentation.masks import Lobe, Lung

__version__ = VERSION
__all__ = [
    "Detail",
    "Finding",
    "Lobe",
    "Lung",
    "Priority",
    "Region",
    "Result",
    "Study",
    "analyse",
    "find_series",
    "load_model",
    "plugin",
    "write_outputs",
]
__getattr__ = on_first_use(
    {
        "analysis.findings": ("Detail", "Finding", "Priority"),
        "analysis.pipeline": ("analyse",),
        "analysis.plugins": ("plugin",),
        "analysis.result": ("Result",),
        "analysis.study": ("Region", "Study"),
        "bundles.serving": ("load_model",),
        "imaging.discovery": ("find_series",),
        "reporting.outputs": ("write_outputs",),
        "segmentation.masks": ("Lobe", "Lung"),
    }
)
