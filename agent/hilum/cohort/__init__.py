"""From folders of scans and a label sheet to a feature table."""

from hilum.cohort.extraction import Summary, extract

__all__ = ["Summary", "extract"]
