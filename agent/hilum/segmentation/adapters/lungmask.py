"""Lungs by lungmask (Hofmanninger et al. 2020), and lobes too with its LTRCLobes weights."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
from lungmask import LMInferer

from hilum.imaging.volume import Volume
from hilum.segmentation.adapters.merging import with_lobes, with_lungs
from hilum.segmentation.masks import Lobe, Lung, Masks
from hilum.segmentation.networks import version_of
from hilum.segmentation.segmenter import Segmenter

_LUNGS = np.array([0, Lung.RIGHT, Lung.LEFT], np.uint8)  # its lobes are numbered as ours, but not its lungs


class Lungmask:
    """Without `weights`, lungmask downloads its R231 model once."""

    def __init__(self, device: str = "auto", weights: Path | None = None) -> None:
        self._own = Segmenter(device)
        self._inferer = LMInferer(modelpath=weights and str(weights), force_cpu=True, tqdm_disable=True)
        self._inferer.device = self._own.device  # it cannot be told which GPU to take
        self._inferer.model.to(self._own.device)
        model = version_of("file", [weights]) if weights else "R231"
        self.version = f"{version('lungmask')} {model} with {self._own.version}"

    def segment(self, volume: Volume) -> Masks:
        own, labels = self._own.segment(volume), self._inferer.apply(volume.hu)  # it takes LPS as (z, y, x)
        if self._inferer.model.last.out_channels == 1 + len(Lobe):
            return with_lobes(own, labels)
        return with_lungs(own, _LUNGS[labels], volume)
