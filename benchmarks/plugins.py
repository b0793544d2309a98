"""What the shipped plugins say of every shared scan, and how long they take.

python -m benchmarks.plugins SHARED
"""

import sys
from pathlib import Path

from hilum import analyse

SERIES = ("covid-ricord-1a-082", "clear-lidc-0028", "two-series-lung-pet-ct-dx-a0001")


def main(shared):
    for path in (*sorted(shared.glob("masks/*/*/ct.nii.gz")), *(shared / "dicom" / name for name in SERIES)):
        result, name = analyse(path), path.relative_to(shared).as_posix().removesuffix("/ct.nii.gz")
        cells = [result.priority]
        if found := result.findings:
            pattern = found["diagnosis"].details.get("pattern", found["diagnosis"])
            cells += [
                found["severity"].text,
                pattern.text,
                found["corads"].text,
                f"{result.seconds['plugins']:.2f} s",
            ]
            cells += ["contrast"] * result.analysis.study.contrast
        print(f"{name:<55}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
