"""Handing the node's setup to workers, which share only the spool.

A job's order names a copy of each bundle and single-file plugin, so all workers use the same one.
"""

import hashlib
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

from hilum.analysis.setup import Setup
from hilum.node import durable
from hilum.node.spool import Spool


def shelve(setup: Setup, spool: Spool) -> dict[str, Any]:
    """As JSON, with paths under the shelf. One that leads nowhere stands for a file that cannot be read."""
    names = []
    for path in setup.files:
        try:
            status = path.stat()
            copy = _copy(path, spool.shelf, status.st_ino, status.st_size, status.st_ctime_ns)
        except OSError:
            copy = "unreadable"
        names.append(f"{copy}/{path.name}")
    return setup.model_dump(mode="json") | {"files": names}


def unshelve(document: dict[str, Any], spool: Spool) -> Setup:
    return Setup.model_validate(
        document | {"files": [spool.shelf / name for name in document.get("files", ())]}
    )


@lru_cache(maxsize=256)
def _copy(path: Path, shelf: Path, *_version: int) -> str:
    shelf.mkdir(exist_ok=True)
    scratch = durable.scratch_name(shelf / path.name)
    try:
        with Path(shutil.copyfile(path, scratch)).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        if not (target := shelf / digest / path.name).exists():
            target.parent.mkdir(exist_ok=True)
            durable.sync(scratch)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
    return digest
