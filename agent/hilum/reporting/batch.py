"""Many studies into one output folder. A series that fails costs no other its result."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hilum.analysis.pipeline import analyse, analyse_study, load_segmenter
from hilum.analysis.result import Result, Status
from hilum.analysis.stopwatch import Progress
from hilum.imaging.discovery import series_key
from hilum.imaging.series import DicomSeries, Series
from hilum.reporting.outputs import write_outputs
from hilum.segmentation.registry import DEFAULT


class Batch:
    def __init__(
        self,
        out: Path,
        segmenter: str,
        device: str,
        clinical: Callable[[Series], Mapping[str, float]],
        *,
        pdf: bool = False,
        **choices: Any,
    ) -> None:
        """Raises `ValueError` if there is no such segmenter or device. `choices` are for `analyse`."""
        if segmenter != DEFAULT or device not in ("auto", "cpu"):
            load_segmenter(segmenter, device)
        out.mkdir(parents=True, exist_ok=True)
        self._out = out
        self._pdf = pdf
        self._analyse: Callable[..., Result] = partial(analyse, segmenter=segmenter, device=device, **choices)
        self._clinical = clinical

    def process(self, study: Sequence[Series], progress: Progress) -> Iterator[tuple[Path, dict[str, Any]]]:
        """The folder and the summary of each series."""

        def attempt(series: Series) -> Result:
            try:
                return self._analyse(series, clinical=self._clinical(series), progress=progress)
            except Exception as error:
                return _failure(series, error)

        for result in analyse_study(study, attempt):
            folder = self._out / folder_name(result.series)
            progress("encode")
            try:
                summary = write_outputs(result, folder, pdf=self._pdf)
            except Exception as error:
                summary = write_outputs(_failure(result.series, error), folder)
            yield folder, summary


def folder_name(series: Series) -> str:
    """The same for the same series in every run, and different for any other."""
    if isinstance(series, DicomSeries):
        first = series.first
        identity = repr(series_key(first))
        name = f"series-{first.series_number}" if first.series_number else "series"
    else:
        identity, name = str(series.file), series.name
    stem = re.sub(r"[^\w-]+", "_", name).strip("_")[:48]
    return f"{stem}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:10]}"


def _failure(series: Series, error: Exception) -> Result:
    return Result(series, Status.FAILED, f"The analysis broke off with {type(error).__name__}: {error}")
