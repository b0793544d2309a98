"""A GPU that runs out of memory is simulated here."""

import numpy as np
import pytest
import torch

from hilum import analyse, radiomics
from hilum.analysis import pipeline
from hilum.segmentation.slices import in_batches
from tests.support.scans import chest_images, one_series
from tests.support.site.by_rule import ByRule

FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("room", [32, 5, 1])
def test_batches_shrink_until_they_fit(room):
    done = []

    def fill(batch):
        if len(batch) > room:
            raise FULL
        done.extend(batch.tolist())

    in_batches(fill, torch.arange(70), 32)
    assert done == list(range(70))


def test_what_never_fits_is_raised():
    def fill(_):
        raise FULL

    with pytest.raises(torch.OutOfMemoryError):
        in_batches(fill, torch.arange(3), 32)


@pytest.mark.usefixtures("few_features")
def test_a_study_then_goes_on_with_the_cpu(tmp_path, monkeypatch):
    def only_on_cpu(function):
        def call(*arguments, device, **options):
            if device != "cpu":
                raise error
            return function(*arguments, device=device, **options)

        return call

    load = only_on_cpu(ByRule)
    monkeypatch.setattr(pipeline, "load_segmenter", lambda _, device: load(device=device))
    monkeypatch.setattr(radiomics, "extract", only_on_cpu(radiomics.extract))
    series, error = one_series(chest_images(), tmp_path), FULL
    full, plain = (analyse(series, device=device, plugins=()).analysis for device in ("cuda", "cpu"))
    assert np.array_equal(full.study.masks.opacities, plain.study.masks.opacities)
    assert full.radiomics == plain.radiomics != {}

    error = RuntimeError("CUDA error: an illegal memory access was encountered")
    with pytest.raises(RuntimeError, match="illegal"):
        analyse(series, device="cuda", plugins=())
