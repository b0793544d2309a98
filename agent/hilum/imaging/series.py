"""A series, as DICOM or as NIfTI: what it is called, and the volumes that it holds."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from hilum.imaging.dicomfile import File
from hilum.imaging.eligibility import find_stacks
from hilum.imaging.errors import DeclinedError, UnfinishedError, UnreadableError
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


Decoder = Callable[[], Scan]


class DicomSeries:
    def __init__(self, instances: Iterable[Instance], damaged: Sequence[str] = ()) -> None:
        """`damaged` says what is wrong with files beside it that are too damaged to name their series."""
        self._damaged = damaged
        # A copy under another patient is no repeat, or the order of the files would choose the patient.
        self.instances = list({(each.identity, each.patient): each for each in instances}.values())
        self.first = self.instances[0]

    @property
    def name(self) -> str:
        return f"series {self.first.series_number or 'without a number'}"

    @cached_property
    def _survey(self) -> list[Stack] | DeclinedError:
        try:
            return find_stacks(self.instances)
        except DeclinedError as refusal:
            return refusal.with_traceback(None)

    @property
    def refusal(self) -> DeclinedError | None:
        """Why the headers rule the series out, if they do."""
        return self._survey if isinstance(self._survey, DeclinedError) else None

    @property
    def stacks(self) -> list[Stack]:
        if isinstance(self._survey, DeclinedError):
            raise self._survey
        return self._survey

    @property
    def numbered_without_gap(self) -> bool:
        numbers = {instance.number for instance in self.instances if instance.number is not None}
        return not numbers or max(numbers) - min(numbers) + 1 == len(numbers)

    @property
    def unfinished(self) -> str | None:
        """What the positions show to be missing, if anything."""
        if self.refusal:
            return str(self.refusal) if isinstance(self.refusal, UnfinishedError) else None
        return next((stack.breach.reason for stack in self.stacks if stack.breach), None)

    def decoders(self) -> list[Decoder]:
        if self._damaged and self.unfinished:
            raise UnreadableError(f"{self._damaged[0]}. {self.unfinished}")
        return [partial(self._decode, stack) for stack in self.stacks[:MAX_PASSES]]

    def _decode(self, stack: Stack) -> Scan:
        from hilum.imaging.pixels import decode_stack  # the listener never decodes

        return Scan(decode_stack(stack), stack.grid, stack, tuple(self._notes(stack)))

    def _notes(self, stack: Stack) -> Iterator[str]:
        total = sum(len(instance.frames) for instance in self.instances)
        used = f"{len(stack.slices)} of the series' {total} images were used"
        if stack.breach:
            yield f"{used}: those around the lungs, which have no fault. {stack.breach.reason}"
        elif len(stack.slices) < total:
            yield f"{used}; the others repeat a position or lie in another plane."
        if self._damaged:
            yield "A file in its folder cannot be read, and may be one of its images."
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

    def decoders(self) -> list[Decoder]:
        from hilum.imaging.nifti import read_nifti

        return [lambda: Scan(*read_nifti(self.file))]


@dataclass(frozen=True, eq=False)
class DamagedFile:
    """A file too damaged to say which series it belongs to. It is reported as a series that failed."""

    file: File
    cause: str

    @property
    def name(self) -> str:
        return self.file.name

    def decoders(self) -> list[Decoder]:
        raise UnreadableError(self.cause)


Series = DicomSeries | NiftiSeries | DamagedFile
