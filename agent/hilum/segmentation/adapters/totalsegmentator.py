"""Lungs and lobes by TotalSegmentator (Wasserthal et al. 2023)."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Image
from totalsegmentator import config, map_to_binary, python_api

from hilum.imaging.volume import Volume
from hilum.segmentation.adapters.merging import with_lobes
from hilum.segmentation.masks import Lobe, Masks
from hilum.segmentation.segmenter import Segmenter

LOBES = {
    "lung_upper_lobe_left": Lobe.LEFT_UPPER,
    "lung_lower_lobe_left": Lobe.LEFT_LOWER,
    "lung_upper_lobe_right": Lobe.RIGHT_UPPER,
    "lung_middle_lobe_right": Lobe.RIGHT_MIDDLE,
    "lung_lower_lobe_right": Lobe.RIGHT_LOWER,
}
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


class TotalSegmentator:
    """It downloads its weights once. Its usage reports are switched off, in its own settings file."""

    def __init__(self, device: str = "auto", weights: Path | None = None) -> None:
        if weights:
            raise ValueError("TotalSegmentator takes no path here: set TOTALSEG_WEIGHTS_PATH instead")
        self._own = Segmenter(device)
        config.setup_totalseg()
        config.set_config_key("send_usage_stats", False)
        self._lobes = np.zeros(256, np.uint8)
        for number, name in map_to_binary.class_map["total"].items():  # the numbers differ between releases
            self._lobes[number] = LOBES.get(name, 0)
        self.version = f"{version('totalsegmentator')} with {self._own.version}"

    def segment(self, volume: Volume) -> Masks:
        found = python_api.totalsegmentator(
            Nifti1Image(volume.hu.T, _LPS_TO_RAS @ volume.affine),
            ml=True,
            roi_subset=list(LOBES),
            device=str(self._own.device).replace("cuda", "gpu"),
            quiet=True,
        )
        return with_lobes(
            self._own.segment(volume), self._lobes[np.asarray(found.dataobj, np.uint8).T.copy()]
        )
