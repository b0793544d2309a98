"""Hilum's public API: `analyse`, and what a plugin needs.

Names load on first use, so that the listener and `hilum --help` start without the numerical libraries.
"""

from typing import TYPE_CHECKING

from hilum.about import VERSION
from hilum.lazy import on_first_use

if TYPE_CHECKING:
    from hilum.analysis.change import Prior
    from hilum.analysis.findings import Code, Detail, Finding
    from hilum.analysis.foci import Focus
    from hilum.analysis.pipeline import analyse
    from hilum.analysis.plugins import SiteModel, Wants, plugin
    from hilum.analysis.priority import Priority, Rule
    from hilum.analysis.result import Result
    from hilum.analysis.study import Region, Study
    from hilum.bundles.serving import load_model
    from hilum.imaging.discovery import find_series
    from hilum.reporting.outputs import write_outputs
    from hilum.segmentation.masks import Lobe, Lung

__version__ = VERSION
__all__ = [
    "Code",
    "Detail",
    "Finding",
    "Focus",
    "Lobe",
    "Lung",
    "Prior",
    "Priority",
    "Region",
    "Result",
    "Rule",
    "SiteModel",
    "Study",
    "Wants",
    "analyse",
    "find_series",
    "load_model",
    "plugin",
    "write_outputs",
]
__getattr__ = on_first_use(
    {
        "analysis.change": ("Prior",),
        "analysis.findings": ("Code", "Detail", "Finding"),
        "analysis.foci": ("Focus",),
        "analysis.priority": ("Priority", "Rule"),
        "analysis.pipeline": ("analyse",),
        "analysis.plugins": ("SiteModel", "Wants", "plugin"),
        "analysis.result": ("Result",),
        "analysis.study": ("Region", "Study"),
        "bundles.serving": ("load_model",),
        "imaging.discovery": ("find_series",),
        "reporting.outputs": ("write_outputs",),
        "segmentation.masks": ("Lobe", "Lung"),
    }
)
