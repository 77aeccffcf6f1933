"""Files that other tools wrote, with the counts that come with them."""

import pytest

from tests.foreign_files import counts
from tests.harness import SHARED_RUNS

FOLDER = SHARED_RUNS / "other-formats"
COUNTS = {
    "any-agent/OPENAI*": (3, 2, 1020 + 76),
    "any-agent/LANGCHAIN*": (4, 2, 1262 + 125),
    "atif/openhands*": (2, 2, 220 + 80),
    "atif/terminus*": (3, 0, 2252 + 160),
    "claude-code/agent-*": (6, 15, 166_714 + 840),
    "codex/codex*": (4, 3, 0),
    "cursor/cursor*": (1, 1, 0),
    "gemini-cli/gemini*": (1, 1, 0),
    "jaeger/helm*": (2, 1, 3776 + 130),
    "mini-swe-agent/*16255*": (17, 17, 61_068 + 2317),
    "mini-swe-agent/*11141*": (39, 39, 413_563 + 8531),
    "otel-sdk-spans/adk*": (2, 1, 379 + 84),
    "otel-sdk-spans/pydantic*": (2, 1, 1251 + 78),
    "swe-agent/marshmallow*": (11, 11, 0),
    "swe-agent/pydicom*": (12, 12, 122_612 + 1369),
}


@pytest.mark.skipif(not FOLDER.is_dir(), reason="the real runs are not beside this checkout")
@pytest.mark.parametrize("pattern", COUNTS)
def test_a_real_file_opens_with_its_counts(lab, pattern):
    (path,) = FOLDER.glob(pattern)
    assert counts(lab.open(path)) == COUNTS[pattern]
