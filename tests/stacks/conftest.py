import pytest

from tests.stacks.stack import Stack


@pytest.fixture
def stack(lab, monkeypatch, tmp_path_factory):
    """Makes a `Stack`, whose framework writes nothing in the user's home."""
    home = tmp_path_factory.getbasetemp() / "user"
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    return lambda *args, **options: Stack(lab, *args, **options)
