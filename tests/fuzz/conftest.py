import pytest

from tests.support.campaigns import QUIRKS


@pytest.fixture
def quirks(build):
    return build(QUIRKS, "-O0")
