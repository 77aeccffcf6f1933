"""Test programs that are put together from pieces, each a file that the linter sees."""

import re
from pathlib import Path

_OF_ANOTHER_PIECE = re.compile(r"^from \.\w+ import .*\n", re.MULTILINE)


def pieces_in(folder):
    """A piece imports names from others only for the linter: the test puts those pieces before it, in one program."""
    return lambda name: _OF_ANOTHER_PIECE.sub("", (Path(__file__).parent / folder / f"{name}.py").read_text())
