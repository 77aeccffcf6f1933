"""What every adapter must do, for sync, async and streamed calls. `table.py` lists the adapters.

Each program in `programs/` is one agent: its model asks for `refund(900)`, and then repeats what the tool told it.
"""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from agdbg.model.request_texts import RequestTexts
from agdbg.sources.recording import recordings
from agent_hook.protocol.values import untyped
from tests.conformance.table import TABLE, WITHOUT_CALLS
from tests.provider import INPUT_TOKENS, OUTPUT_TOKENS, Provider, calls, fails, says

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")
REWORDED = {"INSTRUCTIONS": "Be kind."}


def cases(rows, styles=slice(None)):
    chosen = [(row, style) for row in rows for style in row.styles[styles]]
    params = [pytest.param((row, style), id=f"{row.name}-{style}", marks=row.mark) for row, style in chosen]
    return pytest.mark.parametrize("agent", params, indirect=True)


def shop(body):
    """The model. A request with a response format is a workflow's, which takes records and offers no tools."""
    told = re.findall(r"paid=\d+", json.dumps(body))
    if "response_format" in body:
        return says(json.dumps({"text": f"It said {told[-1]}."} if told else {"amount": 900}))
    return says(f"It said {told[-1]}.") if told else calls(("refund", {"amount": 900}))


@pytest.fixture(scope="session")
def example_adapter(tmp_path_factory):
    """The manual's example, installed as the package of its own that it is."""
    target = tmp_path_factory.mktemp("example")
    install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--offline", "--no-cache", "--no-deps"]
    subprocess.run([*install, "--python", sys.executable, "--target", target, ROOT / "docs/agdbg-acme"], check=True)
    return target


class Agent:
    def __init__(self, lab, row, style, env):
        shutil.copytree(PROGRAMS, lab.folder, dirs_exist_ok=True)
        self.row, self.script, self._lab = row, [shop], lab
        self._command = [*(row.program or [f"{row.name}_agent.py"]), style]
        provider = lab.enter_context(Provider(self.script))
        self._requests, self._env = provider.requests, provider.env | {"INSTRUCTIONS": "Be brief."} | env

    def start(self, *options, env=None):
        """Whatever is noted of an earlier start is forgotten."""
        self._requests.clear()
        (self._lab.folder / "paid.txt").write_text("")
        command = [self.row.python, "-m", "agdbg", "run", "--no-ui", *options, *self._command]
        self.program = self._lab.spawn(command, self._env | (env or {}))
        return self.program

    def debug(self, *breaks, options=(), env=None):
        program = self.start(*options, *(word for spec in breaks for word in ("--break", spec)), env=env)
        self.client = self._lab.attach(program)
        return self.client

    def giving(self, text):
        return f"return {self.row.text.format(text)}"

    @property
    def paid(self):
        """The amounts with which the tool has really run."""
        return [int(line) for line in (self._lab.folder / "paid.txt").read_text().splitlines()]

    @property
    def requests(self):
        return list(map(json.dumps, self._requests))

    def answer(self):
        """Once the program has ended."""
        [line] = [line for line in self.program.finish().splitlines() if line.startswith("ANSWER ")]
        assert "The program goes on" not in self.program.stderr and "Traceback" not in self.program.stderr
        assert self.row.installed_by or self.program.stdout == f"{line}\n"  # The larger frameworks print more.
        return line.removeprefix("ANSWER ")

    def ends(self):
        """Its answer and what the tool paid."""
        assert self.client.at() == "the end"
        return self.answer(), self.paid

    def replays(self):
        """The last run gives the same answer again, with no request and no tool. Or else its replay is refused."""
        answer = self.answer()
        replay = self.start("--replay", self.client.source.file, "--verify")
        if "replay" in self.row.lacks:
            assert "ANSWER" not in replay.finish(1) and "cannot be replayed" in replay.stderr
        else:
            assert self.answer() == answer and "verified" in replay.stderr
        assert (self.requests, self.paid) == ([], [])


@pytest.fixture
def agent(request, lab, monkeypatch, tmp_path_factory):
    row, style = request.param
    if row.installed_by:  # These frameworks write in the user's home, even as they are imported.
        monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))
    env = {"PYTHONPATH": request.getfixturevalue("example_adapter")} if row.name == "acme" else {}
    return Agent(lab, row, style, env)


def test_the_table_has_every_adapter():
    entry_points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    covered = {name for row in TABLE for name in row.covers.split()}
    assert covered | WITHOUT_CALLS == set(entry_points["agent_hook.adapters"])


@cases(TABLE)
def test_a_model_and_a_tool_are_held_edited_retried_and_replayed(agent):
    agent.script.insert(0, fails(400))
    client, amount = agent.debug("model", "error", "tool refund"), agent.row.amount
    assert (client.at().startswith("before model"), agent.requests) == (True, [])
    assert client.at(f'set {agent.row.instructions} "Be curt."', "delete 1", "continue").startswith("error model")

    assert (client.at("retry"), agent.paid) == ("before tool refund", [])
    assert "schemas" in agent.row.lacks or "amount" in client.refusal(f"set {amount} []")
    client.do(f"set {amount} 90")
    if "code" in agent.row.lacks:
        assert "no Python function is known" in client.refusal("into")
    else:
        assert client.at("into").startswith("at line refund")
        assert client.data(f"print {amount.replace('args', 'locals')}") == 90
    assert client.at("finish") == "after tool refund"
    assert client.at("delete 3", f"set {amount} 9", "break tool refund after", "retry") == "after tool refund"
    client.do(agent.giving("paid=7"))
    assert agent.ends() == ("It said paid=7.", [90, 9])
    assert ["Be curt." in each for each in agent.requests] == [True, True, False]
    assert [each.entry.status for each in client.calls("model")] == ["error", "ok", "ok"]
    assert "paid=7" in client.do(f"show {client.calls('model')[-1].entry.seq}")
    if agent.row.is_priced:
        [usage] = client.data("usage")["models"].values()
        assert usage["input_tokens"] == 2 * INPUT_TOKENS and usage["cost"] > 0
    agent.replays()


@cases(TABLE)
def test_a_tool_and_a_model_are_skipped_and_replayed(agent):
    client = agent.debug("tool refund")
    assert client.at() == "before tool refund"
    assert client.at("break model", agent.giving("paid=1")).startswith("before model")
    assert "paid=1" in client.do("print args")
    client.do(agent.giving("By hand."))
    assert (agent.ends(), len(agent.requests)) == (("By hand.", []), 1)
    assert [each.entry.status for each in client.calls("model")] == ["ok", "ok"]
    agent.replays()


@cases(row for row in TABLE if row.is_machine)
def test_a_transition_is_held_edited_and_replayed_and_cannot_be_skipped_or_retried(agent):
    client = agent.debug("state served")
    client.until(lambda: client.debugger.hold and client.debugger.hold.kind == "hold")
    assert client.at() == "before step served"
    assert "`raise` stops it" in client.refusal("return null")
    assert client.at('set args.question "paid=3"', "finish") == "after step served"
    assert "transition" in client.refusal("retry")
    client.do("continue")
    assert agent.answer() == "It said paid=3."
    agent.replays()


@cases((row for row in TABLE if "replay" not in row.lacks), styles=slice(1))
def test_a_replay_names_a_changed_prompt_and_goes_live_where_it_is_asked_to(agent, lab):
    agent.start().finish()
    [recording] = recordings()
    recorded, replay = lab.open(recording), ("--replay", recording)
    model, tool = (recorded.calls(kind)[0].entry for kind in ("model", "tool"))

    changed = agent.start(*replay, "--verify", env=REWORDED)
    assert "ANSWER" not in changed.finish(1)
    assert f"the input of model {model.name} differs\n  {agent.row.instructions}" in changed.stderr

    live_tool = agent.start(*replay, "--verify", "--live", "refund")
    assert (agent.answer(), agent.paid, agent.requests) == ("It said paid=900.", [900], [])
    assert "These tools will really run: refund." in live_tool.stderr

    agent.start(*replay, "--verify", "--live-model", env=REWORDED)
    assert (agent.answer(), agent.paid) == ("It said paid=900.", [])
    assert ["Be kind." in each for each in agent.requests] == [True, True]

    fork = agent.debug(options=[*replay, "--live-from", tool.seq], env=REWORDED)
    fork.until(lambda: fork.debugger.hold and fork.debugger.hold.kind == "hold")
    assert (fork.at(), agent.paid, agent.requests) == ("before tool refund", [], [])
    fork.do("set args.amount 6", "continue")
    assert (agent.answer(), agent.paid, len(agent.requests)) == ("It said paid=6.", [6], 1)


@cases(
    [row for row in TABLE if row.name in ("decorators", "httpx", "langgraph", "pydantic_ai", "openai_agents")],
    slice(1, None),
)
def test_a_request_is_sampled_edited_kept_picked_and_replayed(agent):
    agent.script[:0] = [says("Which order?"), fails(400), says("Which order?")]
    client = agent.debug("model")
    assert client.at().startswith("before model")
    assert "2 \N{MULTIPLICATION SIGN} a question, 1 \N{MULTIPLICATION SIGN} failed" in client.do("retry 3")
    request = RequestTexts(untyped(client.data("print args")))
    if has_messages := "messages" in request.args:
        added = request.added(request.rows[-1], "user", "Hello.")["messages"]
        client.do(f"set args.messages {json.dumps(added)}")
    client.do(f'set {agent.row.instructions} "Be curt."', "keep", "delete 1")
    first, second = client.data("retry 2")
    assert (first["tokens"], second["tokens"]) == (2 * (INPUT_TOKENS + OUTPUT_TOKENS),) * 2
    [refund] = second["replies"]
    assert (refund["pick"], refund["count"]) == (2, 2) and re.fullmatch(r'"?refund\W(amount=)?900\W', refund["does"])
    assert (agent.paid, client.data("print tokens")) == ([], 4 * (INPUT_TOKENS + OUTPUT_TOKENS))
    client.do("pick 2")
    assert agent.ends() == ("It said paid=900.", [900])
    assert ["Be curt." in each for each in agent.requests] == [False] * 3 + [True] * 3
    assert [each.count("Hello.") for each in agent.requests[3:]] == [has_messages] * 3
    assert client.data("findings") == []
    agent.replays()
