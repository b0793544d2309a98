"""A copy of the data folder as a power cut would leave it, taken while the node runs.

The copy is itself a data folder. Plain SQL reads the ledger, so that a newer release can copy an older
release's folder without migrating it.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hilum.node import durable
from hilum.node.ledger import FILE_NAME, Ledger, LedgerError
from hilum.node.spool import Spool, digest_in, digest_of

OWED = "delivery.state IN ('pending', 'failed')"


class BackupError(Exception):
    pass


@dataclass
class Report:
    series: int = 0
    owed: int = 0
    copied: int = 0
    linked: int = 0
    damaged: set[int] = field(default_factory=set)  # series that lack something in the data folder itself


def back_up(data: Path, target: Path, previous: Path | None = None) -> Report:
    """`target` appears only once it is whole. Images and results that `previous` has are hard-linked."""
    data, target = data.resolve(), target.resolve()
    ledger = Ledger(data)
    if not ledger.path.exists():
        raise LedgerError(f"No node has run with the data folder {data}. Name the right one with --data.")
    if target.exists():
        raise BackupError(f"{target} exists. Name a new folder.")
    if any(target.is_relative_to(each.resolve()) for each in (data, Spool(data).root)):
        raise BackupError("A backup must lie outside the data folder.")
    if previous and (not (previous / FILE_NAME).exists() or previous.resolve() == data):
        raise BackupError(f"{previous} is not an earlier backup.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(prefix=f".{target.name}.partial-", dir=target.parent))
    try:
        report = _Backup(ledger, partial, previous).take()
        for folder, _, names in partial.walk():
            durable.sync(*(folder / name for name in names), folder)
        partial.rename(target)
    except sqlite3.Error as error:
        raise BackupError(f"The ledger could not be copied: {error}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    durable.sync(target.parent)
    return report


class _Backup:
    def __init__(self, ledger: Ledger, target: Path, previous: Path | None) -> None:
        self._ledger, self._target, self._previous = ledger, target, previous
        self._data = ledger.path.parent
        self._spool, self._copy_spool = Spool(self._data), Spool(target)
        self._report = Report()

    def take(self) -> Report:
        with closing(sqlite3.connect(self._target / FILE_NAME)) as copy:
            (self._target / FILE_NAME).chmod(0o600)
            self._snapshot(copy)
            if (verdict := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise BackupError(f"The ledger is damaged: {verdict}")
            for path in self._other_files():
                self._copy(path)
            self._copy_results(copy)
            self._copy_images(copy)
            self._report.series, self._report.owed = copy.execute(
                f"SELECT (SELECT count(*) FROM series), count(*) FROM delivery WHERE {OWED}"
            ).fetchone()
        for folder in (self._copy_spool.root, self._copy_spool.workers):  # for `hilum status`
            folder.mkdir(mode=0o700, exist_ok=True)
        return self._report

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._ledger.path, timeout=60, isolation_level=None))

    def _snapshot(self, copy: sqlite3.Connection) -> None:
        """An object leaves `incoming` only after the ledger has it, so one moment of both misses none.

        The node's writes wait only while the objects are linked, not while anything is copied.
        """
        self._spool.scratch.mkdir(exist_ok=True)
        with self._connect() as source, tempfile.TemporaryDirectory(dir=self._spool.scratch) as pinned:
            with self._connect() as gate:
                gate.execute("BEGIN IMMEDIATE")
                source.execute("BEGIN")
                source.execute("SELECT 1 FROM alembic_version").fetchall()
                for path in durable.visible(self._spool.incoming):
                    with suppress(FileNotFoundError):
                        Path(pinned, path.name).hardlink_to(path)
            source.backup(copy)
            self._copy_spool.root.mkdir(mode=0o700)
            shutil.copytree(pinned, self._copy_spool.incoming)

    def _other_files(self) -> Iterator[Path]:
        """Models, plugins, drawn masks and the like. Each is written before the ledger names it."""
        spool, ledger = self._spool, self._ledger
        skipped = {
            *(spool.incoming, spool.images, spool.results),
            *(spool.jobs, spool.claims, spool.workers, spool.cohorts, spool.scratch, spool.bin),
            *(self._data / f"{FILE_NAME}{suffix}" for suffix in ("", "-wal", "-shm")),
            *(ledger.node_lock, self._data / "queue"),
        }
        for folder, folders, names in self._data.walk(follow_symlinks=True, on_error=_unless_foreign):
            for entries in (folders, names):
                entries[:] = [name for name in entries if folder / name not in skipped and name[0] != "."]
            yield from (folder / name for name in names if (folder / name).is_file())

    def _copy_results(self, copy: sqlite3.Connection) -> None:
        """A job that had not ended is done again after a restore."""
        for (name,) in copy.execute("SELECT name FROM job WHERE finished_at IS NOT NULL"):
            for path in (self._spool.results / name).glob("*"):
                self._copy(path, lasting=True)
        owed = (
            "SELECT series_id, name, file FROM delivery JOIN job ON job.id = job_id "
            f"WHERE {OWED} AND file LIKE '%.dcm'"
        )
        for series_id, name, file in copy.execute(owed):
            if not (self._copy_spool.results / name / file).exists():
                self._report.damaged.add(series_id)

    def _copy_images(self, copy: sqlite3.Connection) -> None:
        incoming = set(map(digest_in, self._copy_spool.incoming.iterdir()))
        lacking = [
            (series_id, digest)
            for series_id, digest in copy.execute("SELECT series_id, digest FROM instance")
            if not self._copy(self._spool.image(series_id, digest), lasting=True, digest=digest)
            and digest not in incoming
        ]
        if lacking:  # those that retention has removed meanwhile, it will remove after a restore too
            with self._connect() as live:
                query = "SELECT 1 FROM instance WHERE series_id = ? AND digest = ?"
                self._report.damaged |= {each[0] for each in lacking if live.execute(query, each).fetchall()}

    def _copy(self, path: Path, *, lasting: bool = False, digest: str | None = None) -> bool:
        """Whether it was there, and whole. A lasting file never changes under its name."""
        relative = path.relative_to(self._data)
        target = self._target / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        if lasting and self._previous:
            with suppress(OSError):
                target.hardlink_to(self._previous / relative)
                self._report.linked += 1
                return True
        try:
            if digest is None:
                shutil.copyfile(path, target)
            elif digest_of(content := path.read_bytes()) == digest:
                target.write_bytes(content)
            else:
                return False
        except FileNotFoundError:
            if path.exists():  # so it is the target that has gone
                raise
            return False
        self._report.copied += 1
        return True


def _unless_foreign(error: OSError) -> None:
    """The data folder is often the root of a volume."""
    if Path(error.filename).name != "lost+found":
        raise error
