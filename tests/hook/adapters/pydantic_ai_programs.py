"""What the tests of Pydantic AI share. A program is a list of pieces, and the long ones are in `pydantic_ai_agents`."""

import importlib.util

import pytest

from tests.hook.adapters.program_pieces import pieces_in

needs_pydantic_ai = pytest.mark.skipif(
    not importlib.util.find_spec("pydantic_ai"), reason="pydantic-ai is not installed"
)
agent_source = pieces_in("pydantic_ai_agents")

ENTRIES = ("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter", "iter_streamed")
# The short pieces in the tests rely on these names.
_IMPORTS = """
import asyncio, agent_hook, pydantic
from pydantic_ai import *
from pydantic_ai.messages import *
"""
BASE = _IMPORTS + agent_source("driving")
SHOP = agent_source("shop")

SHOP_EVERY_WAY = """
for entry in ENTRIES:
    print(entry, drive(entry, shop, "hi", deps=Customer())[0])
"""

APPROVALS = agent_source("desk")


def lines(program):
    output = program.finish().splitlines()
    assert "The program goes on" not in program.stderr, program.stderr
    return output
