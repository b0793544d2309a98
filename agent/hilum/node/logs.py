"""Logging that holds no patient identifier: series and jobs go by their ledger numbers."""

import logging
import traceback

from pydicom import config as pydicom_config
from pynetdicom import _config as pynetdicom_config


class _Formatter(logging.Formatter):
    def formatException(self, ei: logging._SysExcInfoType) -> str:  # noqa: N802
        """An exception's message may quote a DICOM value, so only its place and its type are logged."""
        _, error, frames = ei
        cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        cause += (
            f" ({name})" if (name := getattr(getattr(error, "orig", None), "sqlite_errorname", "")) else ""
        )
        return f"{''.join(traceback.format_tb(frames))}{type(error).__name__}{cause}"


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("hilum").setLevel(logging.INFO)
    # These quote the values that they dislike.
    logging.captureWarnings(True)
    for name in ("py.warnings", "pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    pydicom_config.settings.reading_validation_mode = pydicom_config.IGNORE
    pynetdicom_config.LOG_HANDLER_LEVEL = "none"
