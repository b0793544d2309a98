"""Analyse scans on the CPU and on a GPU: time each stage, and say how far the results differ.

    python -m benchmarks.gpu DICOM_OR_NIFTI... [--device cuda] [--repeats 7] [--float32]

It needs no server and no network. Each series is analysed once before it is timed. A GPU runs the networks in
float32. With --float32 the CPU does too, even if it has bfloat16.
"""

import argparse
import platform
import statistics
import time
from pathlib import Path

import torch

from hilum import Result, analyse, find_series
from hilum.imaging.series import Series
from hilum.segmentation import networks
from tests.support.differences import Differences


def timed(series: Series, device: str, repeats: int) -> Result:
    """Results come back to the host, so the GPU is done when a stage ends."""
    result, runs = analyse(series, device=device), []
    for _ in range(repeats):
        start = time.perf_counter()
        runs.append(analyse(series, device=device).seconds | {"all": time.perf_counter() - start})
    stages = (f"{name} {statistics.median(run[name] for run in runs):.3f}" for name in runs[0])
    print(f"  {device}: {', '.join(stages)} s; the slowest took {max(run['all'] for run in runs):.3f} s")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--float32", action="store_true")
    options = parser.parse_args()
    if options.float32:
        networks.cpu_has_bfloat16 = lambda: False
    card = "no GPU" if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    print(f"{card}, Python {platform.python_version()}, torch {torch.__version__}")
    for path in options.inputs:
        for series in find_series(path):
            print(path)
            cpu, gpu = (timed(series, device, options.repeats) for device in ("cpu", options.device))
            if cpu.analysis and gpu.analysis:
                print(f"  {cpu.analysis.study.hu.shape}: {Differences.between(cpu, gpu)}")
            else:
                print(f"  {cpu.status} on the CPU, and {gpu.status} on the GPU")
    if options.device != "cpu":
        print(f"torch held at most {torch.cuda.max_memory_reserved(options.device) / 1e9:.1f} GB of the GPU")


if __name__ == "__main__":
    main()
