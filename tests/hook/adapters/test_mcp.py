"""MCP calls at the client, against a real server over stdio."""

import importlib.util
from pathlib import Path

import pytest

from tests.harness import AGDBG
from tests.hook.adapters.test_clients import REFUND_900, needs_clients, serve
from tests.provider import calls, says

pytestmark = [needs_clients, pytest.mark.skipif(not importlib.util.find_spec("mcp_types"), reason="mcp 2 is absent")]

PROGRAM = Path(__file__).with_name("tool_agents") / "mcp_shop.py"


def model(body):
    last = body["messages"][-1]
    return says(last["content"]) if last["role"] == "tool" else calls(("refund", REFUND_900))


@pytest.mark.parametrize("protocol", ["auto", "legacy"])
def test_calls_are_held_edited_retried_skipped_asked_about_and_replayed(lab, protocol):
    env = serve(lab, model).env
    breaks = "--break", "tool refund", "--break", "interrupt"
    program = lab.spawn([*AGDBG, "run", "--no-ui", *breaks, PROGRAM, protocol], env)
    client = lab.attach(program)
    assert client.at() == "before tool refund"
    assert "MCP server" in client.do("tools refund")
    assert "did you mean amount?" in client.refusal("set args.amont 1")
    assert client.at("set args.amount 90", "finish") == "after tool refund"
    assert client.at("set args.amount 9", "retry") == "after tool refund"
    assert client.at("continue") == "before tool refund"
    client.at("return skipped")
    assert client.debugger.hold.prompt == "Why?"
    assert "reason" in client.refusal("send accept {}")
    client.do("delete 2", 'send accept {"reason": "mine"}')
    results = ["paid=9", "{'result': 'skipped'}", "closed: mine", "closed: the program's"]
    assert program.finish().splitlines() == [*results, "RAN 90", "RAN 9"]
    assert "The program goes on" not in program.stderr and "was not held" not in program.stderr
    client.until(lambda: client.history.exited)
    assert [each.entry.name for each in client.calls("tool")] == ["refund"] * 3 + ["close_account"] * 2
    assert len(client.calls("idle")) == 2
    replay = lab.agdbg("run", "--replay", client.source.file, "--verify", PROGRAM, protocol, env=env)
    assert replay.stdout.splitlines() == results


def test_an_error_result_is_a_failed_call_that_the_program_gets_as_a_value(lab):
    program = lab.spawn([*AGDBG, "run", "--no-ui", "--break", "error", PROGRAM, "failing"])
    client = lab.attach(program)
    assert client.at() == "error tool refund"
    for way_on in (["continue"], ["set args.amount 9", "retry"], ["return mended"], ["retry"], ["return inside"]):
        assert client.at(*way_on) == "error tool refund"
    client.do("continue")
    printed = program.finish().splitlines()
    assert printed[1:] == ["False paid=9", "False mended", "False inside", printed[0]]
    assert printed[0].startswith("True Error executing tool refund")
    client.until(lambda: client.history.exited)
    assert client.calls("tool")[0].entry.status == "error"
    replay = lab.agdbg("run", "--replay", client.source.file, "--verify", PROGRAM, "failing")
    assert replay.stdout.splitlines() == printed[:3]
    assert (lab.folder / "served.txt").read_text() == ""
