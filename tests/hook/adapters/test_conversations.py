"""Without an adapter or `agent_hook.run`, each conversation is a run."""

import sys
from pathlib import Path

import pytest

from agdbg.sources.recording import recordings
from tests.provider import Provider, calls, says

pytest.importorskip("openai")
SOURCE = Path(__file__).with_name("conversations_program.py").read_text()
TWO_TURNS = ["model", "tool", "model"]


def shop(body):
    return says("Done.") if body["messages"][-1]["role"] == "tool" else calls(("refund", {"order": "1"}))


def kinds_by_run(client):
    runs = []
    for line in client.outline():
        kind = line.split()[0]
        runs.append([]) if kind == "run" else runs[-1].append(kind)
    return runs


@pytest.mark.parametrize(
    ("way", "reply", "runs"),
    [
        ("in turn", shop, [TWO_TURNS] * 3),
        ("threads", shop, [*[TWO_TURNS] * 3, ["tool"]]),
        ("one growing prompt", says("More."), [["model"] * 3]),
    ],
)
def test_they_are_told_apart_and_replay(lab, way, reply, runs):
    provider = lab.enter_context(Provider([reply]))
    command = ["--", sys.executable, lab.write(SOURCE), way]
    lab.agdbg("run", "--no-ui", *command, env=provider.env)
    [file] = recordings()
    assert kinds_by_run(lab.open(file)) == runs
    provider.requests.clear()
    lab.agdbg("run", "--replay", file, "--verify", *command, env=provider.env)
    assert provider.requests == []


def test_a_budget_counts_across_them(lab):
    provider = lab.enter_context(Provider([says("A number.")]))
    command = ["--", sys.executable, lab.write(SOURCE), "endless"]
    lab.agdbg("run", "--no-ui", "--break", "if tokens > 50 then abort", *command, env=provider.env, code=1)
    assert len(provider.requests) == 3
