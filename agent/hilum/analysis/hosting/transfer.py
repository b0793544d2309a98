"""A study in shared memory: written once, and mapped read-only by each plugin's process."""

import mmap
import os
import pickle
import tempfile
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from hilum.analysis.study import Study

_ALIGNMENT = 64


class Parcel(NamedTuple):
    """The pickle of all but the arrays, and where those lie in the file."""

    outline: bytes
    spans: list[tuple[int, int]]


_packed: WeakKeyDictionary[Study, tuple[Parcel, BinaryIO]] = WeakKeyDictionary()


def pack(study: Study) -> tuple[Parcel, int]:
    """And the file's descriptor, which stays open for as long as the study lives."""
    if study not in _packed:
        buffers: list[pickle.PickleBuffer] = []
        outline, spans = pickle.dumps(study.parts(), 5, buffer_callback=buffers.append), []
        file = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, and lives in the page cache)
        for buffer in buffers:
            start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            spans.append((start, start + file.write(buffer.raw())))
        file.flush()
        _packed[study] = Parcel(outline, spans), file
    parcel, memory = _packed[study]
    return parcel, memory.fileno()


def unpack(parcel: Parcel, descriptor: int) -> Any:
    memory = memoryview(mmap.mmap(descriptor, 0, prot=mmap.PROT_READ))
    os.close(descriptor)
    return pickle.loads(parcel.outline, buffers=[memory[start:end] for start, end in parcel.spans])
