"""What every adapter of an agent must do, for sync, async and streamed calls.

Each program in `programs/` is one agent: its model asks for `refund(900)`, and then repeats what the tool told it.
"""

import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.environments import DREADNODE_PYTHON, needs
from tests.formats.make_recordings import OFFLINE
from tests.provider import Provider, calls, fails, says

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")
INSTALLED = {
    "decorators": True,
    "acme": True,
    "langgraph": find_spec("langchain") and find_spec("langchain_openai"),
    "pydantic_ai": find_spec("pydantic_ai"),
    "openai_agents": find_spec("agents"),
    "dreadnode": DREADNODE_PYTHON.exists(),
    "openai": find_spec("openai"),
    "anthropic": find_spec("anthropic"),
}


def absent(name, found):
    return pytest.mark.skipif(not found, reason=f"no {name} here")


CASES = [
    pytest.param(
        (name, style),
        id=f"{name}-{style}",
        marks=needs(name, found) if name == "dreadnode" else absent(name, found),
    )
    for name, found in INSTALLED.items()
    for style in ("sync", "async", "streamed")
    if (name, style) != ("dreadnode", "sync")  # It has only async calls.
]


def shop(body):
    told = re.findall(r"paid=\d+", json.dumps(body))
    return says(f"It said {told[-1]}.") if told else calls(("refund", {"amount": 900}))


@pytest.fixture(scope="session")
def example_adapter(tmp_path_factory):
    """The manual's example, installed as the package of its own that it is."""
    target = tmp_path_factory.mktemp("example")
    install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--offline", "--no-cache", "--no-deps"]
    subprocess.run([*install, "--python", sys.executable, "--target", target, ROOT / "docs/agdbg-acme"], check=True)
    return target


class Agent:
    def __init__(self, lab, name, style, env):
        shutil.copytree(PROGRAMS, lab.folder, dirs_exist_ok=True)
        python = DREADNODE_PYTHON if name == "dreadnode" else sys.executable
        self._lab, self._env, self._command = lab, env, [f"{name}_agent.py", style]
        self._run = [python, "-m", "agdbg", "run"]

    def debug(self, *breaks, script=(shop,)):
        self.provider = self._lab.enter_context(Provider(script))
        self._env |= self.provider.env
        options = [word for spec in breaks for word in ("--break", spec)]
        self.program = self._lab.spawn([*self._run, "--no-ui", *options, *self._command], self._env)
        self.client = self._lab.attach(self.program)
        return self.client

    def prints(self, *lines):
        """It ends with these lines, and a replay then gives the last of them with no request and no tool."""
        assert self.client.at() == "the end"
        assert self.program.finish().splitlines() == list(lines)
        assert "The program goes on" not in self.program.stderr
        asked = len(self.provider.requests)
        replay = self._lab.spawn(
            [*self._run, "--replay", self.client.source.file, "--verify", *self._command], self._env
        )
        assert (replay.finish().splitlines(), len(self.provider.requests)) == ([lines[-1]], asked)


@pytest.fixture(params=CASES)
def agent(request, lab):
    name, style = request.param
    env = {"PYTHONPATH": request.getfixturevalue("example_adapter")} if name == "acme" else {}
    return Agent(lab, name, style, env | (OFFLINE | {"HOME": lab.folder} if name == "dreadnode" else {}))


def test_a_tool_is_held_edited_retried_and_replayed(agent):
    client = agent.debug("tool refund")
    assert (client.at(), agent.program.stdout) == ("before tool refund", "")
    assert "amount" in client.refusal("set args.amount []")
    assert client.at("set args.amount 90", "finish") == "after tool refund"
    assert client.at("delete 1", "set args.amount 9", "break tool refund after", "retry") == "after tool refund"
    client.do('return "paid=7"')
    agent.prints("RAN 90", "RAN 9", "ANSWER It said paid=7.")
    assert [each.entry.status for each in client.calls("model")] == ["ok", "ok"]


def test_a_tool_and_a_model_are_skipped_and_replayed(agent):
    client = agent.debug("tool refund")
    assert client.at() == "before tool refund"
    assert client.at("break model", 'return "paid=1"').startswith("before model")
    assert "paid=1" in client.do("print args")
    client.do("return By hand.")
    agent.prints("ANSWER By hand.")
    assert len(agent.provider.requests) == 1


def test_a_failed_model_call_is_held_retried_and_replayed(agent):
    client = agent.debug("error", script=(fails(400), shop))
    assert client.at().startswith("error model")
    client.do("retry")
    agent.prints("RAN 900", "ANSWER It said paid=900.")
    assert [each.entry.status for each in client.calls("model")] == ["error", "ok", "ok"]
