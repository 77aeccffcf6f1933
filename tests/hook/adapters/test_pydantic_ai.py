import importlib.util

import pytest

from tests.hook.adapters.pydantic_ai_programs import (
    APPROVALS,
    BASE,
    ENTRIES,
    SHOP,
    SHOP_EVERY_WAY,
    agent_source,
    lines,
    needs_pydantic_ai,
)
from tests.provider import Provider, calls, says

pytestmark = needs_pydantic_ai


def test_a_program_gets_the_same_with_the_hook_off_and_on(lab):
    source = [
        BASE,
        APPROVALS,
        agent_source("every_outcome"),
    ]
    off = lab.start(source)
    on, client = lab.record(source)
    assert on.stdout == off.finish()
    assert on.stderr == off.stderr
    assert "named_in_iter named_in_stream None False\nnamed_in_sync\nlooked\nfreed True" in on.stdout
    assert not [row for row in client.outline() if row.endswith("running")]
    assert client.history.runs[-1].entry.status == "error"


@pytest.mark.skipif(not importlib.util.find_spec("openai"), reason="openai is not installed")
def test_a_provider_gets_the_same_requests_with_the_hook_off_and_on(lab):
    source = agent_source("provider_with_hooks")

    def reply(body):
        return calls(("ping", "{ }", "c1")) if len(body["messages"]) == 1 else says("It answered, all is well.")

    plain, watched = (lab.enter_context(Provider([reply])) for _ in range(2))
    off = lab.start([BASE, source], env=plain.env)
    on, client = lab.record([BASE, source], env=watched.env)
    assert (on.stdout, on.stderr, watched.requests) == (off.finish(), off.stderr, plain.requests)
    assert len(client.calls("model")) == len(watched.requests) == 16


def test_every_entry_point_shows_the_same_loop(lab):
    _, client = lab.record([BASE, SHOP, SHOP_EVERY_WAY])
    expected = []
    for entry in ENTRIES:
        expected += [
            "run shop ok",
            "  step UserPromptNode ok",
            "  step ModelRequestNode ok",
            "    model small ok",
            "  step CallToolsNode ok",
            "    tool refund ok",
            "  step ModelRequestNode ok",
            "    model small ok",
            *([] if entry in ("run_stream", "run_stream_sync") else ["  step CallToolsNode ok"]),
            "  step End ok",
        ]
    entries = [entry for entry in client.history.entries if entry.kind != "summary"]
    assert [f"{'  ' * e.depth}{e.kind} {e.name} {e.status}" for e in entries] == expected
    trail = client.history.runs[0].state_trail
    assert {node.name: node.kind for node in trail.nodes.values() if node.kind != "state"} == {"refund": "tool"}
    assert set(trail.edges) <= trail.declared
    for entry, run in zip(ENTRIES, client.history.runs, strict=True):
        assert run.entry.tokens > 0
        assert bool(run.last_model_call.chunks) == ("stream" in entry)


def test_retries_and_control_flow_are_shown_for_what_they_are(lab):
    source = agent_source("retries")
    program, client = lab.debug([BASE, APPROVALS, source], "error")
    met = []
    for _ in range(4):
        client.at()
        met.append((client.debugger.hold.name, client.data("print error.type"), client.data("print args")))
        if met[-1][0] == "flaky":
            client.do('return "fine"')
        else:
            assert ("Unknown tool name" if len(met) == 4 else "validation error") in client.data("print error.message")
            assert "already rejected" in client.refusal("retry")
            client.do("continue")
    assert met == [
        ("flaky", "ModelRetry", {}),
        ("add", "ToolRetryError", {"a": "x"}),
        ("add", "ToolRetryError", {"raw": "{oops"}),
        ("made_up", "ToolRetryError", {}),
    ]
    assert lines(program) == ["['success', 'retried', 'retried', 'retried']", "looked", "['close', 'refund']"]
    client.until(lambda: client.history.exited)
    shown = [(entry.kind, entry.name, entry.status) for entry in client.history.entries]
    assert ("tool", "close", "interrupted") in shown
    assert ("run", "desk", "interrupted") in shown
    assert [name for kind, name, _ in shown if kind == "emit"] == ["output retry"]


@pytest.mark.parametrize("order", ["before", "after"])
def test_listen_works_before_or_after_the_imports(lab, order):
    listen = "import agent_hook; agent_hook.listen()"
    pieces = [listen, "import pydantic_ai.messages", BASE, SHOP] if order == "before" else [BASE, SHOP, listen]
    _, client = lab.record([*pieces, 'shop.run_sync("hi", deps=Customer())'], env={"AGDBG": "0"})
    assert [entry.name for entry in client.history.tool_calls] == ["refund"]


def test_a_lost_seam_is_said_once_and_tools_are_still_held(lab):
    rename = """
    check = ModelRequestNode._check_counted_tokens
    del ModelRequestNode._check_counted_tokens
    agent_hook.listen(pause=True)
    ModelRequestNode._check_counted_tokens = check
    """
    program = lab.start([BASE, rename, SHOP, 'print(shop.run_sync("hi", deps=Customer()).output)'])
    client = lab.attach(program)
    assert client.at("wait", "break tool", "continue") == "before tool refund"
    client.do("set args.amount 1", "continue")
    assert lines(program) == ["refunded 1 basic", "hi | paid 1"]
    assert program.stderr.count("has no ModelRequestNode._check_counted_tokens") == 1
