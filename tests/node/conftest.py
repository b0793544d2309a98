import pytest

from tests.support.servers import Pacs


@pytest.fixture(scope="module")
def pacs():
    with Pacs() as server:
        yield server
