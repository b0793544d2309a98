"""Haralick's 13 values in a square window around each voxel, from pairs of neighbours in eight directions.

The window slides along each row, and the co-occurrence matrix only gains and loses a column of pairs. Sums
over the matrix are kept up to date in whole numbers, so they never drift.
"""

from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics.glcm import information_measures
from hilum.radiomics.kernels import kernel
from hilum.radiomics.names import HARALICK
from hilum.radiomics.region import Counts, Floats, Mask

Angles = NDArray[np.uint8]
Tally = NDArray[np.int32]

# Entropy terms are summed in these units.
_UNIT = 2.0**-40


def haralick(
    levels: Angles, inside: Mask, level_count: int, radius: int, pool: Executor
) -> NDArray[np.float32]:
    """Indexed (value, voxel inside). Windows lie within slices, and end at the array's border."""
    n = np.arange(8 * (2 * radius + 1) ** 2 + 1)
    n_log_n = np.rint(n * np.log2(np.maximum(n, 1)) / _UNIT).astype(np.int64)
    starts = np.concatenate([[0], np.count_nonzero(inside, axis=(1, 2)).cumsum()])
    out = np.empty((len(HARALICK), starts[-1]), np.float32)

    def job(z: int) -> None:
        rows = np.empty((starts[z + 1] - starts[z], len(HARALICK)))
        _slide(
            np.array(levels[z], order="C"), np.array(inside[z], order="C"), level_count, radius, n_log_n, rows
        )
        joint, marginal = rows[:, HARALICK.index("Entropy")], rows[:, -1]
        rows[:, -2], rows[:, -1] = information_measures(joint, marginal, 2 * marginal, 2 * marginal)
        out[:, starts[z] : starts[z + 1]] = rows.T

    list(pool.map(job, range(len(levels))))
    return out


@kernel
def _slide(levels: Angles, inside: Mask, count: int, radius: int, n_log_n: Counts, rows: Floats) -> None:
    height, width = levels.shape
    matrix, tallies = np.zeros((count, count), np.int32), np.zeros((3, 2 * count), np.int32)
    sums, done = np.zeros(2, np.int64), 0
    for y in range(height):
        band = levels[max(y - radius, 0) : y + radius + 1]
        left = right = 0  # the columns in the matrix
        for x in range(width + 1):
            if x < width and not inside[y, x]:
                continue
            first = max(x - radius, 0) if x < width else width  # one step past the end empties the matrix
            while left < min(first, right):
                _count_column(
                    band, left, left + 1 if left + 1 < right else left, -1, matrix, tallies, n_log_n, sums
                )
                left += 1
            if x == width:
                break
            left, right = first, max(right, first)
            while right < min(x + radius + 1, width):
                _count_column(
                    band, right, right - 1 if right > left else right, 1, matrix, tallies, n_log_n, sums
                )
                right += 1
            _describe(tallies, n_log_n, sums, rows[done])
            done += 1


@kernel
def _count_column(
    band: Angles, x: int, beside: int, sign: int, matrix: Tally, tallies: Tally, n_log_n: Counts, sums: Counts
) -> None:
    """Add or remove the pairs within column `x`, and those between it and `beside`, unless that is `x` too.

    `tallies` counts levels, their sums and their differences. `sums` holds Σ n² and Σ n log n over the
    symmetric matrix, of which only one triangle is stored.
    """
    squares = entropy = 0
    for y in range(len(band)):
        for other in range(4 if beside != x else 1):
            row = y + 1 if other == 0 else y + other - 2
            if not 0 <= row < len(band):
                continue
            i, j = band[y, x], band[np.uint64(row), x if other == 0 else beside]
            low, high = np.uint64(min(i, j)), np.uint64(max(i, j))
            diagonal = 1 if low == high else 0
            old = int(matrix[low, high])
            new = old + (sign << diagonal)
            matrix[low, high] = new
            squares += (new * new - old * old) * (2 - diagonal)
            entropy += (n_log_n[np.uint64(new)] - n_log_n[np.uint64(old)]) * (2 - diagonal)
            tallies[0, low] += sign
            tallies[0, high] += sign
            tallies[1, low + high] += 2 * sign
            tallies[2, high - low] += 2 * sign
    sums[0] += squares
    sums[1] += entropy


@kernel
def _describe(tallies: Tally, n_log_n: Counts, sums: Counts, out: Floats) -> None:
    """In the order of `HARALICK`, but with the marginal entropy in place of the information measures."""
    count = tallies.shape[1] // 2
    total = first = second = contrast = crowding = by_level = by_sum = by_difference = 0
    homogeneity = 0.0
    for k in range(count):
        levels, differences = int(tallies[0, k]), int(tallies[2, k])
        total += levels
        first += k * levels
        second += k * k * levels
        contrast += k * k * differences
        crowding += differences * differences
        homogeneity += differences / (1 + k * k)
        by_level += n_log_n[np.uint64(levels)]
        by_difference += n_log_n[np.uint64(differences)]
        by_sum += n_log_n[np.uint64(tallies[1, 2 * k])] + n_log_n[np.uint64(tallies[1, 2 * k + 1])]
    spread, whole, bits = second * total - first * first, n_log_n[total], _UNIT / total
    out[0] = sums[0] / total**2
    out[1] = contrast / total
    out[2] = 1 - contrast * total / (2 * spread) if spread else 1.0
    out[3] = spread / total**2
    out[4] = homogeneity / total
    out[5] = 2 * first / total
    out[6] = (4 * spread - contrast * total) / total**2
    out[7] = (whole - by_sum) * bits
    out[8] = (whole - sums[1]) * bits
    out[9] = (crowding / total**2 - 1 / count) / count
    out[10] = (whole - by_difference) * bits
    out[12] = (whole - by_level) * bits
