import numpy as np
import pytest
from scipy import ndimage

from hilum.imaging.discovery import find_series
from hilum.phantom import chest
from hilum.segmentation.denoising import Denoiser
from tests.segmentation.volumes import volume_of
from tests.support.analyses import random_masks, study_of


@pytest.fixture(scope="module")
def denoiser():
    return Denoiser("cpu")


def assert_beats_any_gaussian(denoiser, clean, level):
    noisy = (clean + np.random.default_rng(0).normal(0, level, clean.shape)).round()
    quiet = denoiser.denoise(volume_of(noisy, (1, 1, 1))).hu
    blurred = [ndimage.gaussian_filter(noisy, (0, sigma, sigma)) for sigma in (0.4, 0.6, 0.8, 1, 1.4)]
    assert np.std(quiet - clean) < min(np.std(image - clean) for image in blurred)
    for tissue in (clean < -700, clean > -200):
        assert abs((quiet - noisy)[ndimage.binary_opening(tissue, np.ones((1, 7, 7)))].mean()) < 2


@pytest.mark.parametrize("level", [30, 80])
def test_noise_goes_and_mean_hu_stays(denoiser, level):
    assert_beats_any_gaussian(denoiser, chest(span_mm=(100, 105)).hu, level)


def test_on_a_patient_that_it_never_saw(denoiser, shared):
    (series,) = find_series(shared / "dicom/clear-lidc-0028")
    assert_beats_any_gaussian(denoiser, series.decoders()[0]().volume.hu[60:62, 100:400, 60:450], 60)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 37, 130)])
@pytest.mark.parametrize("hu", [-3024, -1000, 40, 32767])
def test_an_even_image_of_any_size_keeps_its_value(denoiser, shape, hu):
    volume = volume_of(np.full(shape, hu), (1, 1, 1))
    quiet = denoiser.denoise(volume)
    assert (quiet.hu.shape, quiet.hu.dtype) == (shape, np.int16)
    assert abs(quiet.hu.mean() - hu) <= 2


def test_a_plugin_can_ask_for_the_radiomics_of_the_denoised_image():
    volume = volume_of(np.random.default_rng(0).normal(-800, 60, (4, 48, 48)), (1, 1, 1))
    lungs = study_of(volume, random_masks(volume.hu.shape)).lungs
    plain, quiet = (lungs.radiomics(denoise=each) for each in (False, True))
    assert quiet["original_firstorder_Variance"] < plain["original_firstorder_Variance"] / 4
    assert quiet["original_firstorder_Mean"] == pytest.approx(plain["original_firstorder_Mean"], abs=2)
