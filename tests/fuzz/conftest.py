import pytest

from tests.support.campaigns import QUIRKS


@pytest.fixture
def quirks(build):
    return build(QUIRKS, "-O0")


@pytest.fixture
def family(build):
    return build("tests/fuzz/targets/family.c", "-O0", "-pthread")
