"""Folders that only the node's user can enter."""

import logging
import os
import stat
from pathlib import Path

log = logging.getLogger(__name__)


def make_private(*folders: Path) -> None:
    """Creates them, or closes them if they exist. One that others depend on stays open, with a warning."""
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if not status.st_mode & 0o077:
            continue
        is_common = status.st_mode & stat.S_ISVTX or Path.home().parent.is_relative_to(folder.resolve())
        try:
            if is_common or status.st_uid != os.geteuid():
                raise PermissionError(0, "it is not this user's alone")
            folder.chmod(stat.S_IMODE(status.st_mode) & ~0o077)
        except OSError as error:
            log.warning("Other users can enter %s, which cannot be closed: %s", folder, error.strerror)
