"""Tools that the program has not decorated, bound to their functions."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.hook.adapters.test_clients import REFUND_900, needs_clients, serve
from tests.provider import calls, says

pytestmark = needs_clients

PROGRAMS = Path(__file__).with_name("tool_agents")
RENAMED = """
import agent_hook
from talk import converse

def pay_back(order, amount):
    print("RAN", amount)
    return f"paid={amount}"
"""
PLAIN = [RENAMED.replace("pay_back", "refund"), "converse(refund)"]


def model(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return says(last["content"])
    return calls((body["tools"][0]["function"]["name"], REFUND_900))


@pytest.fixture
def env(lab):
    shutil.copy(PROGRAMS / "talk.py", lab.folder)
    return serve(lab, model).env


def tools_of(client):
    client.until(lambda: client.history.exited)
    return [(each.entry.name, each.args["amount"], each.result) for each in client.calls("tool")]


def test_a_bound_tool_is_listed_held_edited_retried_called_and_replayed(lab, env):
    program, client = lab.debug(PLAIN, "tool refund if args.amount > 100", env=env)
    assert (client.at(), program.stdout) == ("before tool refund", "")
    assert client.debugger.hold.where == f"{lab.folder / 'agent.py'}:5"
    assert f"bound to {lab.folder / 'agent.py'}:5" in client.do("tools")
    assert "breaks the constraint" in client.refusal('set args.amount "lots"')
    assert "paid=1" in client.do('call refund {"order": "1", "amount": 1}')
    assert client.at("set args.amount 90", "finish") == "after tool refund"
    assert client.at("set args.amount 9", "retry") == "after tool refund"
    client.do("continue")
    assert program.finish().splitlines() == ["RAN 1", "RAN 90", "RAN 9", "paid=9"]
    assert lab.verify(PLAIN, client, env=env).stdout == "paid=9\n"
    assert lab.verify(PLAIN, client, "--live", "refund", env=env).stdout.endswith("RAN 9\npaid=9\n")


def test_every_shape_of_function_is_edited_and_replayed(lab, env):
    source = (PROGRAMS / "shapes.py").read_text()
    program, client = lab.debug(source, "tool", env=env)
    held = []
    while (where := client.at()) != "the end":
        held.append(where.removeprefix("before tool "))
        client.do("set args.amount 90", "continue")
    by_name = ["plain", "awaited", "chunked", "closure", "closure", "with_context", "method", "as_class", "packed"]
    assert held == [*by_name, "needs_more", "renamed", "partial", "keywords", "own_class", "nested"]
    assert program.finish().splitlines() == ["RAN 90", "paid=90"] * len(held)
    assert lab.verify(source, client, env=env).stdout.splitlines() == ["paid=90"] * len(held)


def test_code_that_serves_several_tools_is_not_bound(lab, env):
    shared = """
    class Tool:
        def __init__(self, name):
            self.name = name

        def run(self, order, amount):
            return pay_back(order, amount)

    tools = [Tool("refund"), Tool("charge")]
    converse(tools[0].run)
    """
    _, client = lab.debug([RENAMED, shared], "tool refund", env=env)
    assert "cannot be skipped" in client.refusal("return 1")


def test_a_tool_that_is_offered_under_its_groups_name_is_bound_and_answers_to_its_own(lab, env):
    source = (PROGRAMS / "groups.py").read_text()
    program, client = lab.debug(source, "tool refund", env=env)
    assert client.at() == "before tool Shop-refund"
    client.do('return "skipped"')
    assert program.finish().splitlines() == ["skipped", "somewhere else"]


def test_a_program_that_gives_up_on_a_held_tool_is_reported_while_the_tool_can_still_be_skipped(lab, env):
    program, client = lab.debug((PROGRAMS / "gives_up.py").read_text(), "tool refund", env=env)
    (lab.folder / "give up").touch()
    program.printed("timed out")
    client.until(lambda: "tool refund has not ended, but the program has answered the model" in program.stderr)
    client.do('return "skipped"')
    assert "RAN" not in program.finish()


def test_writes_to_a_context_are_replayed_and_what_is_lost_is_said(lab, env):
    source = (PROGRAMS / "contexts.py").read_text()
    program, client = lab.debug(source, "tool", env=env)
    assert client.at("finish") == "after tool refund"
    client.at("retry")
    assert client.at("continue") == "before tool refund"
    assert "whatever refund would write to context_variables is not written" in client.do('return "skipped"')
    client.at()
    client.at("continue")
    assert "not written" not in client.do('return "skipped"')
    written = "{'paid': [Paid(amount=1), Paid(amount=900), Paid(amount=900)], 'last': '8812'}"
    assert written in program.finish()
    replay = lab.verify(source, client, env=env)
    assert written in replay.stdout and "RAN" not in replay.stdout
    assert "not compared: tool notify: whatever it wrote to ctx is not written again" in replay.stderr


def test_outside_the_request_the_function_is_untouched_and_it_always_pickles_and_shows_its_source(lab, env):
    program, client = lab.debug(
        (PROGRAMS / "untouched.py").read_text(), "tool", env=env | {"AGDBG_WITHOUT": "children"}
    )
    client.do('return "skipped"')
    assert program.finish().splitlines() == ["paid=4", "skipped"]
    assert tools_of(client) == [("refund", 900, "skipped")]


@pytest.mark.parametrize(
    ("namesake", "listed"),
    [
        ("def refund(ticket): ...", "no function has its name and parameters"),
        ("def refund(order, amount, reason): ...", "no function has its name and parameters"),
        ("def refund(order: str, amount: bool): ...", "no function has its name and parameters"),
        ("def refund(order, amount): ...", "the program may not call that"),
        ("def refund(order, amount): ...\nclass Audit:\n    def refund(self, order, amount): ...", "fit alike"),
    ],
)
def test_an_unsure_match_is_not_bound_and_still_holds_in_the_reply(lab, env, namesake, listed):
    program, client = lab.debug([RENAMED, namesake, "converse(pay_back)"], "tool refund", env=env)
    assert listed in client.do("tools")
    assert "--tool" in client.refusal("return 1")
    client.do("set args.amount 90", "continue")
    assert program.finish().splitlines() == ["RAN 90", "paid=90"]


def test_a_perfect_namesake_that_is_never_called_is_reported_and_not_trusted_by_a_replay(lab, env):
    source = [RENAMED, "def refund(order, amount): return 0", "converse(pay_back)", "converse(pay_back)"]
    program, client = lab.debug(source, "tool refund", env=env)
    assert program.stderr.index("held only if the program calls that") < program.stderr.index("was not held")
    assert "tool refund was not held" in client.debugger.hold.reason and program.stdout == "RAN 900\n"
    assert client.at("continue") == "before tool refund"
    assert "cannot be skipped" in client.refusal("return 1")
    client.do("continue")
    program.finish()
    assert tools_of(client) == [("refund", 900, "paid=900")] * 2
    assert "would really run them: refund ×2" in lab.verify(source, client, code=2, env=env).stderr
    lab.verify(source, client, "--live", "refund", env=env)


def test_so_is_one_whose_result_is_never_sent(lab, env):
    source = [RENAMED, "def refund(order, amount): return 0", "converse(lambda **args: exit(pay_back(**args) and 0))"]
    program = lab.launch(source, "--break", "tool refund", env=env)
    assert program.finish() == "RAN 900\n" and "tool refund was not held: its run ended" in program.stderr


def test_a_replay_stops_at_a_tool_that_is_no_longer_bound(lab, env):
    _, client = lab.record([PLAIN[0], "import gc; gc.freeze()  # As a forking server does.", PLAIN[1]], env=env)
    renamed = [RENAMED, "converse(pay_back)"]
    for options in ((), ("--live-model",)):
        stopped = lab.verify(renamed, client, *options, code=1, env=env)
        assert stopped.stdout == "" and "tool refund would really run" in stopped.stderr
    assert lab.verify(renamed, client, "--tool", "refund=agent:pay_back", env=env).stdout == "paid=900\n"


def test_a_named_tool_reaches_replays_and_exported_tests(lab, env):
    source = [RENAMED, "converse(pay_back)"]
    program = lab.launch(source, "--tool", "refund=agent:pay_back", "--break", "tool refund", env=env)
    client = lab.attach(program)
    assert client.at() == "before tool refund"
    assert "agent.py:5 by --tool" in client.do("tools")
    client.do('return "skipped"')
    assert program.finish() == "skipped\n"
    assert tools_of(client) == [("refund", 900, "skipped")]
    lab.agdbg("export", client.source.file, "--pytest", "--output", "test_refund.py")
    exported = [sys.executable, "-c", "import test_refund; test_refund.test_refund()"]
    assert "no divergence" in lab.spawn(exported, env).finish()
    stopped = lab.verify([RENAMED.replace("pay_back", "pay"), "converse(pay)"], client, code=1, env=env)
    assert stopped.stdout == "" and "agent has no function pay_back" in stopped.stderr
    assert "NAME=MODULE:FUNCTION" in lab.agdbg("run", "--tool", "refund", "agent.py", code=2).stderr


def test_a_script_answers_a_tool_that_it_has_results_for_and_lets_any_other_run(lab, env):
    scripted = """
    from agent_hook import testing
    asks = {"choices": [{"message": {"tool_calls": [
        {"id": "c", "function": {"name": "refund", "arguments": '{"order": "1", "amount": 5}'}}]}}]}
    for results in ({"refund": ["made up"]}, {}):
        with testing.script(replies=[asks, "Done."], results=results):
            converse(lambda **args: print(refund(**args)))
    """
    printed = lab.start([PLAIN[0], scripted], env=env).finish()
    assert printed.splitlines() == ["made up", "Done.", "RAN 5", "paid=5", "Done."]
