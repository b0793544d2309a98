"""Trained models as files, and as plugins. Running one needs only NumPy, SciPy and Numba."""
