import pytest

from tests.hook.findings.script import Script


@pytest.fixture
def script():
    return Script()
