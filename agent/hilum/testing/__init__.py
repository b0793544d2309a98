"""For plugin authors: synthetic studies, and the contract as a check."""

from hilum.testing.checks import Check, check_plugin, run_checks
from hilum.testing.studies import phantom_study

__all__ = ["Check", "check_plugin", "phantom_study", "run_checks"]
