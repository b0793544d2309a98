"""Compare every feature of every image type with pyradiomics', on real scans.

    python -m benchmarks.radiomics_agreement CT MASK [CT MASK ...] [-s NAME:VALUE ...]

Every label above zero is in the region. It needs the packages that the tests need.
"""

import argparse
from collections import defaultdict

import numpy as np

from hilum.radiomics.batch import overrides
from hilum.radiomics.names import PYRADIOMICS_IMAGE_TYPES
from hilum.radiomics.reading import read_image
from tests.radiomics.oracle import both

# Below this a value is a zero with a rounding error.
ZERO = 1e-7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--setting", "-s", action="append", default=[])
    parser.add_argument("--without", nargs="+", default=[], metavar="IMAGE_TYPE")
    arguments = parser.parse_args()
    parameters = {
        "imageType": {kind: {} for kind in PYRADIOMICS_IMAGE_TYPES if kind not in arguments.without}
    }
    settings = {"sigma": [1.0, 3.0, 5.0], "additionalInfo": False} | overrides(arguments.setting)
    errors: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for ct, mask in zip(arguments.files[::2], arguments.files[1::2], strict=True):
        ours, theirs = both(read_image(ct, "image"), read_image(mask, "mask") > 0, parameters, **settings)
        print(f"{mask}: {ours['original_shape_VoxelVolume'] / 1000:.0f} ml", flush=True)
        for name, value in theirs.items():
            kind, error = (
                name.split("_")[0],
                abs(ours[name] - value) / (abs(value) if abs(value) > ZERO else 1),
            )
            errors[kind if kind.startswith("lbp") else kind.split("-")[0]].append((float(error), name))
    for kind, each in errors.items():
        beyond, (worst, name) = sum(not error <= 1e-6 for error, _ in each), max(each)
        median = np.median([error for error, _ in each])
        print(
            f"{kind:<12}{len(each):6} values,{beyond:5} beyond 1e-6; "
            f"median {median:.0e}, worst {worst:.0e} ({name})"
        )


if __name__ == "__main__":
    main()
