"""Finding the series in folders, zip files and NIfTI files."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydicom.uid import MediaStorageDirectoryStorage

from hilum.imaging.dicomfile import File, looks_like_dicom, reading
from hilum.imaging.errors import LimitError, UnreadableError
from hilum.imaging.header import Instance, is_distinctive, read_header
from hilum.imaging.limits import MAX_FILE_BYTES
from hilum.imaging.series import DamagedFile, DicomSeries, NiftiSeries, Series

MAX_ZIP_BYTES = 200 << 30
MAX_ZIP_INDEX_BYTES = 32 << 20
MAX_NAME_LENGTH, MAX_NAME_DEPTH = 1024, 32


def find_series(*inputs: str | os.PathLike[str], skip: Path | None = None) -> list[Series]:
    """Every series under the given folders and files, except in the subfolder `skip`.

    Files of other kinds are ignored.
    """
    found: list[Series] = []
    groups: dict[tuple[str, ...], list[Instance]] = defaultdict(list)
    for path in dict.fromkeys(file for each in inputs for file in walk(Path(each), skip)):
        if path.name.lower().endswith((".nii", ".nii.gz")):
            found.append(NiftiSeries(path))
            continue
        try:
            files = members(path) if path.suffix.lower() == ".zip" else [path]
        except UnreadableError as error:
            found.append(DamagedFile(path, str(error)))
            continue
        for file in files:
            try:
                if instance := _read(file):
                    groups[series_key(instance)].append(instance)
            except (UnreadableError, OSError) as error:
                found.append(DamagedFile(file, str(error)))
    damaged: dict[str, list[str]] = defaultdict(list)
    for each in found:
        if isinstance(each, DamagedFile):
            damaged[str(each.file.parent)].append(each.cause)
    return [*(DicomSeries(group, damaged[str(group[0].file.parent)]) for group in groups.values()), *found]


def group_by_study(series: list[Series]) -> list[list[Series]]:
    """A series whose study is unknown stands alone."""
    studies: dict[object, list[Series]] = defaultdict(list)
    for each in series:
        if isinstance(each, DicomSeries) and is_distinctive(each.first.study_instance_uid):
            studies[each.first.study_instance_uid, each.first.patient].append(each)
        else:
            studies[id(each)].append(each)
    return list(studies.values())


def walk(path: Path, skip: Path | None = None) -> Iterator[Path]:
    if not path.is_dir():
        path.stat()  # names a path that does not exist
        yield path.absolute()
        return

    def stop(error: OSError) -> None:
        raise error

    seen = {skip.resolve()} if skip else set()
    for folder, subfolders, names in os.walk(path.absolute(), onerror=stop, followlinks=True):
        seen.add(Path(folder).resolve())
        subfolders[:] = sorted(name for name in subfolders if Path(folder, name).resolve() not in seen)
        files = (Path(folder, name) for name in sorted(names) if not _is_litter(name))
        yield from (file for file in files if file.is_file() or file.is_symlink())


def _is_litter(name: str) -> bool:
    """macOS writes a `._` twin of each file on foreign disks and in zips."""
    return Path(name).name.startswith("._")


def members(path: Path) -> list[File]:
    """Members are read in place, so their names never become paths."""
    with reading(path.name):
        if _index_bytes(path) > MAX_ZIP_INDEX_BYTES:
            raise LimitError(f"past the limit of {MAX_ZIP_INDEX_BYTES >> 20} MiB for a zip's list of files.")
        archive = zipfile.ZipFile(path)
        if any(
            len(name) > MAX_NAME_LENGTH or name.count("/") > MAX_NAME_DEPTH for name in archive.namelist()
        ):
            raise LimitError(
                f"past the limit of {MAX_NAME_LENGTH} characters or {MAX_NAME_DEPTH} folders a name."
            )
    named = {each.filename: each for each in archive.infolist()}  # of two with one name, the last is read
    entries = [each for name, each in named.items() if name and not each.is_dir() and not _is_litter(name)]
    sizes = [member.file_size for member in entries]
    if max(sizes, default=0) > MAX_FILE_BYTES or sum(sizes) > MAX_ZIP_BYTES:
        limit = f"{MAX_FILE_BYTES >> 30} GiB a file or {MAX_ZIP_BYTES >> 30} GiB in all"
        raise UnreadableError(f"{path.name} unpacks to more than {limit}.")
    if any(member.flag_bits & 1 for member in entries):
        raise UnreadableError(f"{path.name} has a password: unpack it first.")
    # With other methods, zipfile unpacks whatever a block holds, past the stated size.
    if {member.compress_type for member in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UnreadableError(f"{path.name} is not packed by deflate: unpack it first.")
    return [zipfile.Path(archive, member.filename) for member in entries]


def _index_bytes(path: Path) -> int:
    """zipfile reads the whole index when it opens a file, and has no public way to ask for its size."""
    with path.open("rb") as file:
        end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    return int(end[zipfile._ECD_SIZE]) if end else 0  # type: ignore[attr-defined]


def _read(file: File) -> Instance | None:
    with reading(file.name), file.open("rb") as stream:
        if not looks_like_dicom(stream.read(132)):
            if file.name.lower().endswith(".dcm"):
                raise ValueError("it does not begin as DICOM does")
            return None
    instance = read_header(file)
    return None if instance.sop_class_uid == MediaStorageDirectoryStorage else instance


def series_key(instance: Instance) -> tuple[str, ...]:
    if is_distinctive(instance.series_instance_uid):
        return instance.study_instance_uid, instance.series_instance_uid
    # The folder keeps unnamed patients apart.
    return (
        str(instance.file.parent),
        *instance.patient,
        instance.study_instance_uid,
        instance.series_instance_uid,
        instance.series_number,
        instance.series_description,
    )
