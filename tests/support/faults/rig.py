"""What a fault run needs besides the usual servers."""

import os
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from hilum.node.demo import HOST
from hilum.node.ledger import FILE_NAME
from tests.support.programs import BIN, SYSTEM_PATH, need, until
from tests.support.servers import Server


def segment_by_rule():
    """For a benchmark, what the fixture `by_rule` does for a test."""
    paths = filter(None, [str(Path(__file__).parents[1] / "site"), os.environ.get("PYTHONPATH")])
    os.environ.update(PYTHONPATH=os.pathsep.join(paths), HILUM_SEGMENTER="rule", HILUM_DEVICE="cpu")


def query(node, sql, *values, pause=0.0):
    """On a connection of its own, since one that stayed open would keep a dead node's log files in place."""
    time.sleep(pause)
    with closing(sqlite3.connect(f"{(node.data / FILE_NAME).as_uri()}?mode=ro", uri=True)) as ledger:
        return ledger.execute(sql, values).fetchall()


class Storescp(Server):
    def __init__(self, folder, *options):
        super().__init__(folder)
        self.options = options

    def command(self):
        return [need("storescp"), *self.options, str(self.port)]

    def answers(self):
        with suppress(OSError), socket.create_connection((HOST, self.port)):
            return True

    @property
    def address(self):
        return f"PACS@{HOST}:{self.port}"


class Worker(Server):
    """`hilum worker`, which supervises the process that does the work."""

    def __init__(self, folder, data, broker):
        super().__init__(folder)
        self.options = "--data", data, "--broker", broker

    def command(self):
        return [BIN / "hilum", "worker", *self.options]

    def answers(self):
        return True

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()


class Disk:
    def __init__(self, folder):
        self._folder, self._ballast = folder, folder / "ballast"

    def fill(self, leave=0):
        """As another program would. What is left goes in ever smaller pieces, down to the last block."""
        self._ballast.touch()
        with self._ballast.open("r+b") as file:
            piece = shutil.disk_usage(self._folder).free - leave
            while piece > 0:
                try:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, piece)
                except OSError:
                    piece //= 2
                else:
                    piece *= not leave

    def clear(self):
        self._ballast.unlink(missing_ok=True)


@contextmanager
def small_disk(folder, megabytes):
    """A file system of its own at `folder`: ext4, or else tmpfs, or None without the right to mount."""

    def succeeds(name, *arguments):
        program = shutil.which(name, path=SYSTEM_PATH)
        return program and not subprocess.run([program, *arguments], capture_output=True).returncode

    folder.mkdir(parents=True)
    image = folder.with_suffix(".ext4")
    with image.open("wb") as file:
        file.truncate(megabytes << 20)
    try:
        if not (
            (succeeds("mkfs.ext4", "-q", "-m", "0", image) and succeeds("mount", "-o", "loop", image, folder))
            or succeeds("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder)
        ):
            yield None
            return
        try:
            yield Disk(folder)
        finally:
            until(lambda: succeeds("umount", folder))  # a killed node's worker takes a moment to end
    finally:
        image.unlink()
