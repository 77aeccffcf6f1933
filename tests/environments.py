"""What a few tests need beyond the README's install. The scripts in `.ci/envs/` provide it.

These tests have the mark `stacks`, as do all those in `tests/stacks`. A bare `pytest` leaves them out, and
`pytest -m stacks` runs them. So does naming their file.
"""

import os
from pathlib import Path

import pytest

ENVS = Path(__file__).parents[1] / ".envs"
DREADNODE_PYTHON = Path(os.environ.get("TEST_DREADNODE_PYTHON", ENVS / "dreadnode/bin/python"))


def needs(script, is_there):
    """The mark for a test that needs what `.ci/envs/SCRIPT.sh` installs."""
    return pytest.mark.stacks(missing=None if is_there else f"run .ci/envs/{script}.sh first")
