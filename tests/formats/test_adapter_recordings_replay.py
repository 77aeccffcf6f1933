"""The first release's recording of each adapter replays against its program. `make_recordings.py` made them."""

import importlib.util
import shutil
import sys

import pytest

from tests.formats.make_recordings import FOLDER
from tests.hook.adapters.dreadnode_programs import BIN, needs_dreadnode
from tests.provider import Provider, fails


def needing(name, *modules):
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    return pytest.param(name, marks=pytest.mark.skipif(bool(missing), reason=f"not installed: {missing}"))


@pytest.mark.parametrize(
    "name",
    [
        "decorators",
        needing("langgraph", "langchain", "langchain_openai"),
        needing("pydantic_ai", "pydantic_ai", "openai"),
        needing("openai_agents", "agents"),
        needing("openai_chat", "openai"),
        needing("openai_responses", "openai"),
        needing("undecorated", "openai"),
        needing("anthropic", "anthropic"),
        needing("transitions", "transitions"),
        needing("statemachine", "statemachine"),
        pytest.param("dreadnode", marks=needs_dreadnode),
    ],
)
def test_it_replays_with_no_request_and_no_tool(lab, name):
    provider = lab.enter_context(Provider([fails(400)]))
    python = BIN / "python" if name == "dreadnode" else sys.executable
    live = ["--live", "refund"] if name == "undecorated" else []
    program = shutil.copy(FOLDER / f"{name}_agent.py", lab.folder)
    env = provider.env | {"HOME": str(lab.folder)}
    done = lab.agdbg("run", "--replay", FOLDER / f"{name}.jsonl", "--verify", *live, "--", python, program, env=env)
    assert "verified" in done.stderr
    assert done.stdout == (FOLDER / f"{name}.txt").read_text()  # A tool that ran would add a line with RAN.
    assert provider.requests == []
