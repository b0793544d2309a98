"""From cases to rows of results. One case that fails does not stop the others."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hilum import about
from hilum.radiomics.cases import Case
from hilum.radiomics.featureextractor import RadiomicsFeatureExtractor
from hilum.radiomics.parameters import is_flag, spelled
from hilum.radiomics.tables import Row
from hilum.radiomics.yaml_text import parse_yaml

ERROR = "diagnostics_Error"

_LISTS = ("resampledPixelSpacing", "resizeBox", "distances", "resegmentRange", "sigma")


def overrides(settings: Sequence[str]) -> dict[str, Any]:
    """From `name:value`, with commas between the values of a list."""
    chosen = {}
    for each in settings:
        name, colon, text = each.partition(":")
        if not colon:
            raise ValueError(f"a setting is written as name:value, such as binWidth:10, not {each!r}")
        (name,) = spelled({name: None})
        bare = name in _LISTS and text.strip() and not text.lstrip().startswith("[")
        value = parse_yaml(f"[{text}]" if bare else text, f"the setting {name}")
        if name == "sigma" and isinstance(value, list):  # pyradiomics' command names its columns 1-0-mm
            value = [float(each) if type(each) is int else each for each in value]
        chosen[name] = bool(value) if is_flag(name) and value in (0, 1) else value
    return chosen


def run_cases(
    cases: Sequence[Case], extractor: RadiomicsFeatureExtractor, labels: Sequence[int], jobs: int
) -> Iterator[list[Row]]:
    """The rows of each case in turn: one for each label. A case's own label prevails over `labels`."""

    def rows(case: Case) -> list[Row]:
        cells = case.cells | {"Image": case.image, "Mask": case.mask}
        notice = {"diagnostics_Notice": about.NOTICE}
        try:
            chosen = (labels or None) if case.label is None else [case.label]
            results = extractor.executeLabels(case.image, case.mask, chosen, case.channel)
        # The engine pyradiomics fails by assertions, and by SimpleITK's RuntimeError.
        except (ValueError, OSError, MemoryError, RuntimeError, AssertionError) as error:
            return [cells | notice | {ERROR: str(error) or type(error).__name__}]
        return [
            cells | ({"Label": label} if labels or "Label" in cells else {}) | result | notice
            for label, result in results.items()
        ]

    if jobs == 1:  # on this thread, where an interrupt reaches it
        yield from map(rows, cases)
        return
    with ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(rows, cases)
