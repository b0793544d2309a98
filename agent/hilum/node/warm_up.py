"""Taking the synthetic chest down the whole road, so that no patient waits for a model or a compiler."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from hilum.analysis.pipeline import analyse
from hilum.analysis.plugins import Plugin
from hilum.analysis.result import Result
from hilum.phantom import CLINICAL, chest
from hilum.phantom.series import ct_series, save_series
from hilum.reporting.outputs import write_outputs
from hilum.segmentation.registry import DEFAULT


def warm_up(segmenter: str, device: str, plugins: Sequence[Plugin]) -> tuple[Result, str]:
    """Also returns the name of the device in use. Raises `ValueError` if either choice cannot be had."""
    name = device
    if device != "cpu":  # where another package's segmenter may not need torch
        from hilum.segmentation.compute import choose_device

        name = str(choose_device(device))
    volume = chest(pixel_mm=2, step_mm=3 if segmenter.startswith(DEFAULT) else 5)  # fissures need thin slices
    with tempfile.TemporaryDirectory() as folder:
        series = save_series(ct_series(volume.hu, volume.affine), Path(folder))
        result = analyse(series, segmenter=segmenter, device=device, plugins=plugins, clinical=CLINICAL)
        write_outputs(result, Path(folder, "out"), nifti=False)
    return result, name
