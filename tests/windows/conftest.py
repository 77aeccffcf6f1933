import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.windows.wine import SETTINGS, Windows


@pytest.fixture(scope="session")
def wine_services():
    """Wine would stop its services between two programs, and start them again."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["wine", "cmd"], env=os.environ | SETTINGS, stdin=subprocess.PIPE, **quiet):
        yield


@pytest.fixture
def windows(tmp_path, wine_services):
    folder = shutil.copytree(Path(__file__).with_name("programs"), tmp_path / "my shöp")
    with Windows(folder) as machine:
        yield machine
