from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hilum.radiomics import Settings, extract, firstorder, kernels
from tests.radiomics.cases import SPACING, blobs, texture

SHAPE = (12, 30, 34)


@pytest.mark.parametrize(
    "chosen", [{}, {"bin_count": 2}, {"force_2d": True}, {"distances": (1, 2), "weighting_norm": "euclidean"}]
)
@pytest.mark.parametrize("image", [texture(SHAPE), np.zeros(SHAPE, np.int16)], ids=["texture", "flat"])
def test_counting_in_parts_changes_no_bit(monkeypatch, image, chosen):
    inputs = image, blobs(SHAPE), SPACING, Settings(**chosen)
    whole = extract(*inputs, device="cpu")
    monkeypatch.setattr(kernels, "_threads", lambda: 20)
    monkeypatch.setattr(kernels, "_THREADS_PAY_FROM", 100)
    np.testing.assert_equal(extract(*inputs, device="cpu"), whole)


def test_a_task_can_share_work_with_a_pool_that_is_full():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(kernels.shared, pool, abs, [-1, -2, 3]).result(10) == [1, 2, 3]


def test_many_shorts_are_sorted_like_other_numbers():
    values = np.random.default_rng(0).integers(-(2**15), 2**15, 500_000, np.int16)
    assert firstorder.statistics(values.copy()) == firstorder.statistics(values.astype(float))
