"""Taking the synthetic chest down the whole road, so that no patient waits for a model or a compiler."""

import tempfile
from pathlib import Path

from hilum.analysis.pipeline import analyse, load_segmenter
from hilum.analysis.result import Result
from hilum.phantom import chest
from hilum.phantom.series import ct_series, save_series
from hilum.reporting.outputs import write_outputs


def rehearse(device: str) -> Result:
    volume = chest(pixel_mm=2, step_mm=5)
    with tempfile.TemporaryDirectory() as folder:
        result = analyse(save_series(ct_series(volume.hu, volume.affine), Path(folder)), device=device)
        write_outputs(result, Path(folder, "out"), nifti=False)
    return result


def warm_up(device: str) -> str:
    """Returns the name of the device in use. Raises `ValueError` if there is no such device."""
    name = str(load_segmenter(device).device)
    rehearse(device)
    return name
