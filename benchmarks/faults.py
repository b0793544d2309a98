"""The long fault run: many studies from eight senders, while everything around them breaks.

    python -m benchmarks.faults [--studies 200] [--seed 1] [--folder KEEP]

Redis, Orthanc and DCMTK must be installed. Filling the disk needs the right to mount.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.faults.cases import kinds_for, make_case
from tests.support.faults.rig import segment_by_rule
from tests.support.faults.storm import FAULTS, storm_in
from tests.support.faults.verdict import faults_in

STUDIES_PER_ROUND = 33


def run(folder, studies, seed):
    kinds = kinds_for(studies, poison=studies // 100)
    cases = [make_case(number, kind, folder / "sent") for number, kind in enumerate(kinds)]
    faults = (*FAULTS, "kill_node", "kill_worker", "fill_disk") * max(1, studies // STUDIES_PER_ROUND)
    with storm_in(folder, studies, seconds=5, own_workers=1) as storm:
        evidence = storm.run(cases, faults, seed)
    found = faults_in(cases, evidence)
    print("Faults and answers:", dict(sorted(storm.tally.items())))
    print("Series:", dict(Counter(each["state"] for each in evidence.series)))
    print(
        "Tries of their last job:",
        dict(sorted(Counter(each["attempts"] for each in evidence.series).items())),
    )
    print("In the PACS:", dict(Counter(each.modality for each in evidence.pacs)))
    print(*found or ["Every series came to its right end."], sep="\n")
    return bool(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="a new folder, in which the logs are left")
    options = parser.parse_args()
    segment_by_rule()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run((options.folder or Path(temporary)).absolute(), options.studies, options.seed))
