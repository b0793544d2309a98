"""The report of `train` and `evaluate`."""
