import pytest

from tests.support.campaigns import QUIRKS
from tests.support.patients import Patient


@pytest.fixture
def quirks(build):
    return build(QUIRKS, "-O0")


@pytest.fixture
def family(build):
    return build("tests/fuzz/targets/family.c", "-O0", "-pthread")


@pytest.fixture
def patient(slime, build):
    patient = Patient(slime, build)
    patient.compile()
    return patient
