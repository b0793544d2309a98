"""A segmenter by thresholds, good only for the synthetic chest. Tests of the node need no networks.

Nor do they need 107 features at 1 mm, which cost more than all the rest of an analysis.
"""

import os

import numpy as np
from scipy import ndimage

from hilum.analysis.study import Region
from hilum.radiomics import Settings
from hilum.segmentation.masks import LUNG_OF_LOBE, Masks

FEW_FEATURES = Settings(None, features={"firstorder": ["Mean", "TotalEnergy", "Variance"]})

POISON_HU = 2999


class ByRule:
    version = "1"

    def __init__(self, device):
        Region.radiomics.__defaults__ = (FEW_FEATURES,)  # for workers, which no fixture reaches

    def segment(self, volume):
        if (volume.hu[:, 0, 0] == POISON_HU).all():
            os._exit(1)  # as a fault in native code would
        smooth = ndimage.uniform_filter(volume.hu, (1, 3, 3))
        in_plane = np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0)))
        parts, _ = ndimage.label(smooth < -300, in_plane)
        lungs = (parts > 0) & ~np.isin(parts, parts[:, :, [0, -1]])
        x, _, z = (
            volume.affine[i, 3] + volume.affine[i, i] * np.arange(n) for i, n in enumerate(lungs.shape[::-1])
        )
        left, right = np.where(z > 130, 1, 2), np.select([z > 150, z > 110], [3, 4], 5)
        lobes = (np.where(x > 0, left[:, None], right[:, None])[:, None] * lungs).astype(np.uint8)
        opaque = ndimage.grey_opening(lungs & (smooth > -650), (1, 6, 6))
        return Masks(LUNG_OF_LOBE[lobes], lobes, opaque.astype(np.uint8))
