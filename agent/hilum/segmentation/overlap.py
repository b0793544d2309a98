"""Agreement between two masks."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def dice(found: Mask, truth: Mask) -> float:
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 2 * int(np.count_nonzero(found & truth)) / int(total) if total else 1.0
