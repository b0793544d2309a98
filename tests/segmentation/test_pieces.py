import numpy as np
import pytest
from scipy import ndimage

from hilum.segmentation.pieces import Pieces


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("share", [0, 0.05, 0.15, 0.35, 0.8, 1])
@pytest.mark.parametrize("shape", [(9, 14, 37), (1, 30, 30), (30, 1, 30), (30, 30, 1), (40, 2, 2)])
def test_pieces_are_scipys(shape, share, corners):
    rng = np.random.default_rng(0)
    labels = (rng.random(shape) < share) * rng.integers(1, 4, shape, np.uint8)
    expected, count = ndimage.label(labels, np.ones((3, 3, 3)) if corners else None)
    chosen, other = rng.random(count) < 0.5, rng.random(shape) < 0.1

    pieces = Pieces(labels, corners=corners)

    assert np.array_equal(pieces.sizes, np.bincount(expected.ravel())[1:])
    assert np.array_equal(pieces.mask_of(chosen), np.append(False, chosen)[expected])
    assert np.array_equal(pieces.meeting(other), np.isin(np.arange(1, count + 1), expected[other]))
