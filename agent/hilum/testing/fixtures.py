"""For pytest. Put `pytest_plugins = ["hilum.testing.fixtures"]` in a conftest.py."""

import pytest

from hilum.analysis.study import Study
from hilum.testing.studies import phantom_study


@pytest.fixture
def sick_study() -> Study:
    return phantom_study()


@pytest.fixture
def clear_study() -> Study:
    return phantom_study(())


@pytest.fixture
def one_lung_study() -> Study:
    return phantom_study(one_lung=True)
