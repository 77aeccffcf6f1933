"""The stacks and routes that `tests/conformance` has no row for can be held, edited, skipped, retried and replayed."""

import time

import pytest

from tests.provider import INPUT_TOKENS, calls, says
from tests.stacks.stack import DONE, LOOK_UP, REFUND

ROUTES = ["openai", "vllm", "anthropic", "gemini", "bedrock", "ollama"]
STACKS = [
    *(f"litellm {route} {mode}" for route in ROUTES for mode in ("sync", "async", "stream")),
    *("genai", "ollama", "crewai alone", "strands openai", "smolagents tools", "smolagents code"),
]
SCRIPT = [LOOK_UP, REFUND, calls(("refund", {"order": "A7", "amount": 5.0})), DONE]
CODE = [
    "print(find_order('A7'))",
    "print(refund('A7', 900.0))",
    "print(refund('A7', 5.0))",
    "final_answer('All done.')",
]
SCRIPTS = {
    "smolagents tools": [*SCRIPT[:-1], calls(("final_answer", {"answer": "All done."}))],
    "smolagents code": [says(f"Thought: next.\n<code>\n{line}\n</code>") for line in CODE],
}
OPTIONS = {"smolagents code": ["--tool", "find_order=shop:find_order", "--tool", "refund=shop:refund"]}


@pytest.mark.parametrize("case", STACKS)
def test_a_tool_is_held_edited_retried_skipped_and_replayed(stack, case):
    agent = stack(*case.split(), script=SCRIPTS.get(case, SCRIPT))
    client = agent.debug("tool refund", options=OPTIONS.get(case, ()))
    assert (client.at(), agent.ran) == ("before tool refund", ["find_order A7"])
    assert client.at("set args.amount 90", "break tool refund after", "continue") == "after tool refund"
    assert client.at("retry") == "after tool refund"
    assert client.at("delete 2", "continue") == "before tool refund"
    client.do('return "skipped by hand"')
    printed, recorded = agent.finish()

    assert "All done." in printed
    assert agent.ran == ["find_order A7", "refund 90", "refund 90"]
    assert "paid back 90" in agent.last_request and "skipped by hand" in agent.last_request
    models = recorded.calls("model")
    assert len(models) == len(agent.provider.requests) == 4
    assert all(text in recorded.do(f"show {models[-1].entry.seq}") for text in ("Refund A7.", "skipped by hand"))
    [usage] = recorded.data("usage")["models"].values()
    assert usage["input_tokens"] == 4 * INPUT_TOKENS
    assert "ollama" in case or usage["cost"] > 0
    assert "All done." in agent.replay()
    assert "really ran: no model, tool or connection" in agent.program.stderr


def test_a_hold_outlasts_the_time_limit_of_a_code_agents_snippet(stack):
    agent = stack("smolagents", "timeout", script=SCRIPTS["smolagents code"])
    client = agent.debug("tool refund", options=OPTIONS["smolagents code"])
    time.sleep(2.2)  # The hold's length is what is tested.
    client.do("detach")
    agent.finish()
    assert "paid back 900" in agent.last_request and "execution time" not in agent.last_request


def test_dspys_own_sockets_hold_an_armed_program(stack):
    agent = stack("dspy", script=[DONE])
    client = agent.debug("model")
    assert "straight to a socket" in client.debugger.hold.reason and not agent.provider.requests
    client.do("continue")
    assert "All done." in agent.program.finish()
    assert "no model call, tool call or step was seen" in agent.program.stderr


def test_a_grpc_channel_is_named_once_there_is_a_model_breakpoint(stack):
    agent = stack("grpc")
    agent.start().printed("opened")
    assert "gRPC" not in agent.program.stderr
    client = agent.lab.attach(agent.program)
    client.do("break model")
    agent.program.printed("a call over gRPC, and the program has opened a channel to unix:first")
    agent.program.type()
    agent.program.printed("a channel to unix:second")
    client.until(lambda: any("unix:second" in each.entry.name for each in client.calls("fault")))
