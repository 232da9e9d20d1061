import pytest

from tests.forkserver.confined.box import box  # noqa: F401 (a fixture)


@pytest.fixture
def styles(build):
    return build("tests/servers/programs/styles.c", "-O1", "-g", "-pthread")
