"""A synthetic chest CT for the demo and the tests. No model was trained on it, and no check knows it."""

from hilum.phantom.anatomy import LESIONS, Lesion, chest

__all__ = ["LESIONS", "Lesion", "chest"]
