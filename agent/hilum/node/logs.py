"""Logging that holds no patient identifier: series and jobs go by their ledger numbers."""

import json
import logging
import traceback
from datetime import UTC, datetime

from pydicom import config as pydicom_config
from pynetdicom import _config as pynetdicom_config

OF_A_SERIES = "Series %d"  # a message that starts so gets the number as a field


class _Formatter(logging.Formatter):
    def formatException(self, ei: logging._SysExcInfoType) -> str:  # noqa: N802
        """An exception's message may quote a DICOM value, so only its place and its type are logged."""
        _, error, frames = ei
        cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        cause += (
            f" ({name})" if (name := getattr(getattr(error, "orig", None), "sqlite_errorname", "")) else ""
        )
        return f"{''.join(traceback.format_tb(frames))}{type(error).__name__}{cause}"


class _JsonFormatter(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if str(record.msg).startswith(OF_A_SERIES) and isinstance(record.args, tuple):
            line["series"] = record.args[0]
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configure_logging(log_format: str = "text") -> None:
    handler = logging.StreamHandler()
    text = _Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("hilum").setLevel(logging.INFO)
    # These quote the values that they dislike.
    logging.captureWarnings(True)
    for name in ("py.warnings", "pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    pydicom_config.settings.reading_validation_mode = pydicom_config.IGNORE
    pynetdicom_config.LOG_HANDLER_LEVEL = "none"
