"""Seeded random inputs for the property tests."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

seeds = st.integers(0, 10_000)
# The offset keeps new voxels off the old centres and boundaries, where ITK's rounding errors decide.
spacings = st.tuples(*[st.integers(40, 400).map(lambda n: n / 100 + np.pi / 1000)] * 3)
pixel_types = st.sampled_from([np.int16, np.int32, np.float32, np.float64])


def shapes(smallest):
    return st.tuples(*[st.integers(smallest, 14)] * 3)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)
