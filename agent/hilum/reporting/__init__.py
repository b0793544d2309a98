"""A result as JSON, NIfTI, SEG, SR and a key image."""
