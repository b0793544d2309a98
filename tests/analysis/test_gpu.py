import pytest
import torch

from hilum import analyse
from hilum.phantom import chest
from hilum.phantom.series import ct_series, save_series


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_the_cpus_answer(tmp_path):
    volume = chest()
    save_series(ct_series(volume.hu, volume.affine), tmp_path)
    cpu, cuda = (analyse(tmp_path, device=device).analysis for device in ("cpu", "cuda"))
    ours, theirs = cpu.study.measurements.total, cuda.study.measurements.total
    assert cuda.priority is cpu.priority
    assert theirs.ml == pytest.approx(ours.ml, rel=0.002)
    assert theirs.opacity_percent == pytest.approx(ours.opacity_percent, abs=0.1)
