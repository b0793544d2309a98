"""Time Hilum's radiomics beside its peers, on one scan.

    python benchmarks/radiomics_speed.py CT MASK --pictologics PYTHON --collage PYTHON [--work NAME...]

Every label above zero is in the region. Each engine runs in a process of its own, on arrays in memory, and
the peers that need other environments run under the Python given. pyradiomics takes minutes on a whole lung.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK

from hilum.radiomics import Settings
from hilum.radiomics.extraction import prepared
from hilum.radiomics.reading import read_image
from hilum.radiomics.scan import scan_of

PEERS = {
    "features": ["pictologics", "pyradiomics"],
    "resampling": ["pictologics"],
    "filters": ["pyradiomics"],
    "more-filters": [],
    "regions": [],
    "collage": ["collage"],
    "nodule": ["pyradiomics"],
    "nodule-64-bins": ["pyradiomics"],
    "nodule-in-scan": ["pyradiomics"],
    "first-call": [],
}


def save_inputs(ct: Path, mask: Path, folder: Path) -> None:
    image = read_image(ct, "image")
    hu, spacing = SimpleITK.GetArrayFromImage(image).astype(np.int16), image.GetSpacing()[::-1]
    labels = SimpleITK.GetArrayFromImage(read_image(mask, "mask")).astype(np.uint8)
    np.savez(folder / "scan", image=hu, labels=labels, spacing=spacing)
    with prepared(scan_of(hu, spacing), {"": labels > 0}, Settings(), "cpu") as (scene,):
        region, cubes = scene.rois[0].region, np.zeros(scene.image.shape, np.uint8)
        cubes[region.box] = region.inside
        np.savez(folder / "cubes", image=scene.image, labels=cubes, spacing=scene.spacing)
    print(f"{' × '.join(map(str, image.GetSize()))} voxels; {region.voxel_count / 1e6:.2f} million at 1 mm")


def measure(python: str, engine: str, work: str, folder: Path) -> dict[str, float]:
    cache = {"NUMBA_CACHE_DIR": str(folder / "cold")} if work == "first-call" else {}
    command = [python, str(Path(__file__).with_name("radiomics_jobs.py")), engine, work, str(folder)]
    output = subprocess.check_output(command, env=os.environ | cache)
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ct", type=Path)
    parser.add_argument("mask", type=Path)
    parser.add_argument("--work", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--pictologics", metavar="PYTHON", help="a Python that has pictologics")
    parser.add_argument("--collage", metavar="PYTHON", help="a Python that has collageradiomics")
    parser.add_argument("--no-pyradiomics", action="store_true")
    arguments = parser.parse_args()
    pythons = vars(arguments) | {
        "hilum": sys.executable,
        "pyradiomics": not arguments.no_pyradiomics and sys.executable,
    }
    with tempfile.TemporaryDirectory() as name:
        save_inputs(arguments.ct, arguments.mask, Path(name))
        for work in arguments.work:
            ours = 0.0
            for engine in filter(pythons.get, ["hilum", *PEERS[work]]):
                result = measure(pythons[engine], engine, work, Path(name))
                ours = ours or result["seconds"]
                print(
                    f"{work:<15}{engine:<12}{result['seconds']:9.4f} s{result['seconds'] / ours:8.1f} ×"
                    f"{result['mb']:7.0f} MB{result['features']:6} features{result['cores']:5.1f} cores busy",
                    flush=True,
                )


if __name__ == "__main__":
    main()
