"""The torch path against the NumPy one: on a GPU where there is one, and on torch's CPU device always."""

from unittest import mock

import numpy as np
import pytest
import torch

from hilum.radiomics import Settings, collage_maps, extract, extract_regions, extraction, filtered_images
from hilum.radiomics.devices import choose_device
from hilum.radiomics.gpu import Gpu
from hilum.radiomics.kernels import thread_pool
from tests.radiomics.cases import SPACING, blobs, only, prepared_arrays, texture

SHAPE = (12, 30, 34)
MASK = blobs(SHAPE) & only(SHAPE, np.s_[2:, 4:25, :30])
DAUBECHIES = np.array([1 - 3**0.5, 3 - 3**0.5, 3 + 3**0.5, 1 + 3**0.5]) / 32**0.5
ALL = {
    "image_types": ["Original", "Wavelet", "LoG", "Gradient", "LBP2D", "LBP3D", "Mean", "Square"],
    "sigma": [1.0, 2.5],
    "wavelet": (DAUBECHIES, DAUBECHIES[::-1] * (-1, 1, -1, 1)),
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class AsStrictAsCuda(torch.overrides.TorchFunctionMode):
    """On the CPU torch mixes tensors with NumPy arrays, which fails on a GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function is not torch.Tensor.__array__
        assert not any(isinstance(each, np.ndarray) for each in args), function
        return function(*args, **(kwargs or {}))


@pytest.fixture(params=["torch on the CPU", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    def chosen(name, pool, voxels):
        return Gpu(pool, "cpu") if name == "torch on the CPU" else choose_device(name, pool, voxels)

    with mock.patch.object(extraction, "choose_device", chosen), AsStrictAsCuda():
        yield request.param


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("chosen", [{}, {"interpolator": "sitkLinear", "convention": "ibsi"}])
def test_resampling(device, dtype, chosen):
    inputs = (
        (texture(SHAPE, dtype=float) / 4 + 250).clip(0, 255).astype(dtype),
        MASK,
        SPACING,
        Settings(**chosen),
    )
    (image, mask), (expected, expected_mask) = prepared_arrays(*inputs, device), prepared_arrays(*inputs)
    assert image.dtype == dtype
    np.testing.assert_array_equal(mask, expected_mask)
    np.testing.assert_allclose(image, expected, rtol=1e-7 if dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.float32])
@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"convention": "ibsi", "level": 2, "force_2d": True, "force_2d_dimension": 2, "lbp_2d_method": "ror"},
    ],
)
def test_filters(device, dtype, chosen):
    inputs = np.maximum(texture(SHAPE) + 550, 0).astype(dtype), SPACING, Settings(**ALL, **chosen)
    expected = dict(filtered_images(*inputs, device="cpu"))
    for name, image in filtered_images(*inputs, device=device):
        exact = name.startswith(("wavelet", "lbp-2D"))
        np.testing.assert_allclose(
            image,
            expected[name],
            rtol=0,
            atol=0 if exact else 2e-7 * np.abs(expected[name]).max(),
            err_msg=name,
        )


def test_collage(device):
    expected = dict(collage_maps(texture(SHAPE), MASK, device="cpu"))
    for name, each in collage_maps(texture(SHAPE), MASK, device=device):
        np.testing.assert_array_equal(each, expected[name], name)


def test_features_of_several_regions(device):
    inputs = texture(SHAPE), {"all": MASK, "part": MASK & only(SHAPE, np.s_[5:])}, SPACING, Settings(**ALL)
    expected = extract_regions(*inputs, device="cpu")
    for name, values in extract_regions(*inputs, device=device).items():
        assert values == pytest.approx(expected[name], rel=1e-6)


def test_a_flipped_single_slice(device):
    inputs = texture(SHAPE)[5:6][::-1], MASK[5:6]
    expected = dict(collage_maps(*inputs, device="cpu"))
    np.testing.assert_equal(dict(collage_maps(*inputs, device=device)), expected)


def test_a_full_gpu_fails_the_work_only_if_it_was_asked_for():
    def chosen(name, pool, voxels):
        return choose_device(name, pool, voxels) if name == "cpu" else Gpu(pool, "cpu")

    inputs = texture(SHAPE), MASK, SPACING
    with (
        mock.patch.object(extraction, "choose_device", chosen),
        mock.patch.object(Gpu, "put", side_effect=torch.OutOfMemoryError("CUDA out of memory.")),
    ):
        assert extract(*inputs) == extract(*inputs, device="cpu")
        with pytest.raises(RuntimeError, match="out of memory"):
            extract(*inputs, device="cuda")


@needs_cuda
def test_large_work_goes_to_the_gpu_unasked():
    assert [isinstance(choose_device("auto", thread_pool(0), n), Gpu) for n in (1e3, 1e7)] == [False, True]


@pytest.mark.parametrize(
    ("name", "cause"), [("gpu", "must be auto, cpu, cuda"), ("cuda:99", "no device 'cuda:99'")]
)
def test_missing_device_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        extract(texture(SHAPE), MASK, SPACING, device=name)
