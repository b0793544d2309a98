"""The folder that the node shares with its workers. No DICOM value ever becomes part of a path."""

import errno
import hashlib
import os
import shutil
import socket
import time
import uuid
from mmap import mmap
from pathlib import Path
from typing import BinaryIO

from hilum.node import durable
from hilum.node.privacy import make_private

RESULT_BYTES = 100e6


class Spool:
    def __init__(self, data: Path, min_free_gb: float = 0) -> None:
        self._reserve = min_free_gb * 1e9
        self.root = data / "spool"
        self.incoming = self.root / "incoming"  # acknowledged, and not yet in the ledger
        self.unreadable = self.root / "unreadable"  # acknowledged, and past this release's limits
        self.images = self.root / "images"
        self.jobs = self.root / "jobs"  # an order for each job that a worker may take
        self.claims = self.root / "claims"  # locked by the worker that has the job
        self.results = self.root / "results"
        self.reviews = self.root / "reviews"  # the masks that readers drew
        self.scratch = self.root / "scratch"  # uploads and exports under way
        self.bin = self.root / "bin"  # what retention has let go of
        self.workers = self.root / "workers"  # locked by each warm worker
        self.cohorts = self.root / "cohorts"  # the cases of `hilum extract` that are under way
        self.shelf = self.root / "shelf"  # a copy of each bundle and plugin file that a job was given
        self.setup = self.root / "setup.json"  # what a worker warms up with
        self.queue_kind = self.root / "queue-kind"  # a worker on the other kind would wait for ever
        self._id = self.root / "id"

    def create(self, queue_kind: str) -> None:
        make_private(self.root)
        shutil.rmtree(self.scratch, ignore_errors=True)
        kept = (self.incoming, self.unreadable, self.images, self.results, self.reviews, self.shelf)
        for folder in (*kept, self.jobs, self.claims, self.workers, self.cohorts, self.scratch, self.bin):
            make_private(folder)  # in case the spool itself is another user's mount
        durable.keep_current(self.queue_kind, queue_kind)
        if not self.exists():
            durable.write_whole(self._id, uuid.uuid4().hex[:12])
        durable.sync(self.root, self.root.parent, self.root.parent.parent)

    def exists(self) -> bool:
        return self._id.exists()

    @property
    def queue_name(self) -> str:
        """Nodes that share a broker must not take each other's jobs."""
        return f"hilum-{self._id.read_text()}"

    def check_room(self, size: int = 0) -> None:
        """The reserve is for the ledger and the results of what was already acknowledged."""
        if self.free_bytes() - size < self._reserve:
            raise OSError(errno.ENOSPC, f"less than {self._reserve / 1e9:g} GB is free")
        if self._reserve and shutil.disk_usage(self.root.parent).free < min(self._reserve, RESULT_BYTES):
            raise OSError(errno.ENOSPC, "the ledger's disk is full")

    def has_room_for_a_result(self) -> bool:
        return self.free_bytes() > RESULT_BYTES

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def receive(self, encoded: bytes | mmap, sender: str = "") -> Path:
        """Put an object safely on disk. Its name holds its digest, which shows if the write was torn."""
        self.check_room(len(encoded))
        origin = sender.encode()[:64].hex()  # routing needs it after a crash too
        path = self.incoming / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}_{origin}.{digest_of(encoded)}"
        try:
            with path.open("xb") as file:
                file.write(encoded)
                file.flush()
                os.fsync(file.fileno())
            durable.sync(self.incoming)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        return path

    def image(self, series_id: int, digest: str) -> Path:
        return self.images / str(series_id) / f"{digest}.dcm"

    def drawn(self, digest: str) -> Path:
        return self.reviews / f"{digest}.npz"

    def order(self, job: str) -> Path:
        return self.jobs / f"{job}.json"

    def error(self, job: str) -> Path:
        return self.jobs / f"{job}.error"

    def enrol_worker(self, description: str) -> BinaryIO | None:
        """The worker counts as warm for as long as the returned file is open."""
        for path in durable.visible(self.workers):
            if not durable.is_held(path):
                path.unlink(missing_ok=True)
        return durable.create_held(self.workers / uuid.uuid4().hex, description)

    def is_warm(self, pid: int) -> bool:
        """Whether a process on this machine is among the warm workers."""
        return any(each.startswith(f"{worker_name(pid)} ") for each in self.warm_workers())

    def warm_workers(self) -> list[str]:
        return [path.read_text() for path in durable.visible(self.workers) if durable.is_held(path)]


def give_back(claim: BinaryIO) -> None:
    """Say that the series is not to blame if no result comes. The mark is a hole, so it fits a full disk."""
    claim.truncate(1)


def is_given_back(claim: Path) -> bool:
    return claim.stat().st_size > 0


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def digest_of(encoded: bytes | mmap) -> str:
    return hashlib.sha256(encoded).hexdigest()[:32]


def sender_in(incoming: Path) -> str:
    return bytes.fromhex(incoming.stem.partition("_")[2]).decode(errors="ignore")


def digest_in(incoming: Path) -> str:
    return incoming.suffix.removeprefix(".")
