import pytest

from hilum.phantom import chest
from hilum.segmentation.segmenter import Segmenter


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter("cpu")


@pytest.fixture(scope="session")
def volume():
    volume = chest(pixel_mm=1.5, step_mm=5)
    volume.hu.flags.writeable = False
    return volume


@pytest.fixture(scope="session")
def masks(segmenter, volume):
    return segmenter.segment(volume)
