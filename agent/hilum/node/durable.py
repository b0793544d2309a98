"""Files that survive a power cut, and locks that die with their process."""

import fcntl
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from weakref import WeakSet

_held: WeakSet[BinaryIO] = WeakSet()


def _let_go() -> None:
    """A process that a plugin forks would otherwise keep the locks of a dead worker."""
    for file in _held:
        file.close()


os.register_at_fork(after_in_child=_let_go)


def sync(*paths: Path) -> None:
    """Flush files, or the entries of folders, to disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def scratch_name(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}")


def write_whole(path: Path, content: str | bytes) -> None:
    """Readers see the old content or all of the new."""
    scratch = scratch_name(path)
    try:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def keep_current(path: Path, text: str) -> None:
    """Writes only a change, so that a node can start on a full disk."""
    if not (path.exists() and path.read_bytes() == text.encode()):
        write_whole(path, text)


def create_held(path: Path, text: str = "") -> BinaryIO | None:
    """Create a file that is locked from the moment it appears. None if it exists already."""
    scratch = scratch_name(path)
    file = scratch.open("xb", buffering=0)
    _held.add(file)
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(text.encode())
        path.hardlink_to(scratch)
    except OSError as error:
        file.close()
        if isinstance(error, FileExistsError):
            return None
        raise
    finally:
        scratch.unlink()
    return file


def hold(path: Path) -> BinaryIO | None:
    """Lock a file until it is closed. None if another process has it."""
    file = path.open("ab")
    for _ in range(10):  # `is_held` takes the lock for an instant
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        time.sleep(0.05)
    file.close()
    return None


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
