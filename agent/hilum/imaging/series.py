"""A series, as DICOM or as NIfTI: what it is called, and the volumes that it holds."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hilum.imaging.dicomfile import File
from hilum.imaging.eligibility import find_stacks
from hilum.imaging.errors import UnreadableError
from hilum.imaging.grid import Grid
from hilum.imaging.header import Instance
from hilum.imaging.stack import Stack
from hilum.imaging.volume import Volume

MAX_PASSES = 4


@dataclass(frozen=True, eq=False)
class Scan:
    """A decoded volume, and the source grid on which its masks are returned."""

    volume: Volume
    grid: Grid
    stack: Stack | None = None
    notes: tuple[str, ...] = ()


class DicomSeries:
    def __init__(self, instances: Iterable[Instance]) -> None:
        self.instances = list({instance.identity: instance for instance in instances}.values())
        self.first = self.instances[0]

    @property
    def name(self) -> str:
        return f"series {self.first.series_number or 'without a number'}"

    @cached_property
    def stacks(self) -> list[Stack]:
        """Raises `DeclinedError` if the headers rule the series out."""
        return find_stacks(self.instances)

    @property
    def numbered_without_gap(self) -> bool:
        numbers = {instance.number for instance in self.instances if instance.number is not None}
        return not numbers or max(numbers) - min(numbers) + 1 == len(numbers)

    def scans(self) -> Iterator[Scan]:
        from hilum.imaging.pixels import decode_stack  # the listener never decodes

        for stack in self.stacks[:MAX_PASSES]:
            yield Scan(decode_stack(stack), stack.grid, stack, tuple(self._notes(stack)))

    def _notes(self, stack: Stack) -> Iterator[str]:
        total = sum(len(instance.frames) for instance in self.instances)
        if len(stack.slices) < total:
            yield (
                f"{len(stack.slices)} of the series' {total} images were used; "
                "the others repeat a position or lie in another plane."
            )
        if stack.step_mm > 1.2 * stack.thickness_mm:
            yield (
                f"Slices of {stack.thickness_mm:.3g} mm lie {stack.step_mm:.3g} mm apart; "
                "the lung between them is estimated."
            )


@dataclass(frozen=True, eq=False)
class NiftiSeries:
    file: Path

    @property
    def name(self) -> str:
        return re.sub(r"\.nii(\.gz)?$", "", self.file.name, flags=re.IGNORECASE)

    def scans(self) -> Iterator[Scan]:
        from hilum.imaging.nifti import read_nifti

        yield Scan(*read_nifti(self.file))


@dataclass(frozen=True, eq=False)
class DamagedFile:
    """A file too damaged to say which series it belongs to. It is reported as a series that failed."""

    file: File
    cause: str

    @property
    def name(self) -> str:
        return self.file.name

    def scans(self) -> Iterator[Scan]:
        raise UnreadableError(self.cause)


Series = DicomSeries | NiftiSeries | DamagedFile
