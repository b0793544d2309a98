"""A synthetic chest CT for the demo and the tests. No model was trained on it, and no check knows it."""

from hilum.phantom.anatomy import LESIONS, Lesion, chest

CLINICAL = {"age": 62, "male": 1, "spo2": 95, "platelets": 208, "urea": 5.8}

__all__ = ["CLINICAL", "LESIONS", "Lesion", "chest"]
