"""Handing the node's models folder to workers, which share only the spool.

A job's order names a copy of each bundle, so all workers use the same one, and it outlasts its result.
"""

import hashlib
import shutil
from functools import lru_cache
from pathlib import Path

from hilum.analysis.plugins import bundle_files
from hilum.node import durable
from hilum.node.spool import Spool


def current_models(folder: Path, spool: Spool) -> list[str]:
    """Paths under `spool.models`. One that leads nowhere stands for a bundle that cannot be read."""
    names = []
    for path in bundle_files(folder):
        try:
            status = path.stat()
            copy = _copy(path, spool.models, status.st_ino, status.st_size, status.st_ctime_ns)
        except OSError:
            copy = "unreadable"
        names.append(f"{copy}/{path.name}")
    return names


@lru_cache(maxsize=64)
def _copy(path: Path, shelf: Path, *_version: int) -> str:
    shelf.mkdir(exist_ok=True)
    scratch = durable.scratch_name(shelf / path.name)
    try:
        with Path(shutil.copyfile(path, scratch)).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        (shelf / digest).mkdir(exist_ok=True)
        durable.sync(scratch)
        scratch.replace(shelf / digest / path.name)
    finally:
        scratch.unlink(missing_ok=True)
    return digest
