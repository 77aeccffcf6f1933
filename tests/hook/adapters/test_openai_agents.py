"""The Agents SDK adapter: what it records, and that a program cannot tell it is there."""

import importlib.util
import json
import re
from importlib import metadata
from pathlib import Path

import pytest

from tests.provider import Provider, calls, says

HAS_SDK = importlib.util.find_spec("agents") is not None
pytestmark = pytest.mark.skipif(not HAS_SDK, reason="openai-agents is not installed")

needs_built_in_tools = pytest.mark.skipif(
    HAS_SDK and int(metadata.version("openai-agents").split(".")[1]) < 29,
    reason="built-in tools are seen from openai-agents 0.29 on",
)


def program_text(name):
    """A test joins `shop` and `desk` with its program into one file, so the imports of those two are left out."""
    text = (Path(__file__).with_name("openai_agents_programs") / f"{name}.py").read_text()
    return re.sub(r"(?m)^from (shop|desk) import .*\n", "", text)


MODES = ("run", "sync", "streamed")
SHOP = program_text("shop")


def reports(program):
    output = program.finish()
    assert "The program goes on" not in program.stderr, program.stderr
    return [json.loads(line) for line in output.splitlines()]


def calls_of(client):
    return [row for row in client.outline() if row.split()[0] in ("run", "step", "model", "tool", "idle")]


EVERYTHING = program_text("everything")


def test_a_program_gets_the_same_with_the_hook_on_and_every_call_is_recorded(lab):
    plain = reports(lab.start([SHOP, EVERYTHING]))
    program, client = lab.record(["import agent_hook", SHOP, EVERYTHING])
    assert reports(program) == plain
    # An armed breakpoint that never fires takes other paths, in streams and at approvals.
    assert reports(lab.launch([SHOP, EVERYTHING], "--break", "model after if tokens < 0")) == plain
    assert plain[0]["final"] == "Done." and plain[1]["last"] and plain[-1]["untouched"]
    assert ["agent", "on_tool_start", ["Billing", "refund"]] in plain[1]["hooked"]

    model = "model ScriptedModel"
    expected = [
        "run Triage ok",
        "  step Triage ok",
        f"    {model} ok",
        "    tool consult ok",
        "      run Expert ok",
        "        step Expert ok",
        f"          {model} ok",
        "          tool refund ok",
        f"          {model} ok",
        f"    {model} ok",
        "  step Billing ok",
        *(
            row
            for tool in ("refund error", "refund error", "slow error", "slower error", "shout ok")
            for row in (f"    {model} ok", f"    tool {tool}")
        ),
        f"    {model} ok",
        *("run Fatal error", "  step Fatal error", f"    {model} ok", "    tool fatal error"),
        *("run Down error", "  step Down error", f"    {model} error"),
        *("run Loop error", "  step Loop error", f"    {model} ok", "    tool refund ok"),
        "run Guarded error",
        *("run Closer ok", "  step Closer ok", f"    {model} ok", "    idle approve | reject ok"),
        *("    tool close ok", f"    {model} ok"),
    ]
    assert calls_of(client) == expected * len(MODES)
    tools = client.calls("tool")
    assert [each.error.type for each in tools[2:6]] == [
        "ValueError",
        "ModelBehaviorError",
        "ToolTimeoutError",
        "ToolTimeoutError",
    ]
    assert tools[3].args == {"arguments": "{not json"}
    assert (tools[6].args, tools[6].result) == ({"input": "hey"}, "HEY")

    run = client.history.runs[0]
    trail = run.state_trail
    assert set(trail.edges) <= trail.declared
    assert {(edge.source, edge.target, edge.event) for edge in trail.edges} == {
        ("Triage", "Billing", "handoff"),
        ("Triage", "tool:consult", None),
        ("tool:consult", "run:Expert", None),
        *(("Billing", f"tool:{name}", None) for name in ("refund", "slow", "slower", "shout")),
    }
    assert all(trail.visits(part, client.history.last_seq) for part in (*trail.nodes, *trail.edges))
    assert trail.nodes["tool:refund"].kind == "tool" and trail.nodes["Triage"].initial
    assert run.entry.tokens == 10 * 7
    assert client.history.state(run) == {"tier": "basic"}


REAL_CLIENT = program_text("real_client")


@pytest.mark.parametrize(
    "imports",
    [
        "import agent_hook; agent_hook.listen(); import agents, openai",
        "import agents, openai, agent_hook; agent_hook.listen()",
    ],
)
def test_requests_through_the_openai_client_count_once_and_read_as_a_conversation(lab, imports):
    provider = lab.enter_context(Provider([calls(("lookup", {"order": "A"})), says("It is on its way.")] * 6))
    program, client = lab.record([imports, SHOP, REAL_CLIENT], env=provider.env | {"AGDBG": ""})
    assert [each["final"] for each in reports(program)] == ["It is on its way."] * 6
    one_run = ["run Clerk ok", "  step Clerk ok", "    model small-1 ok", "    tool lookup ok", "    model small-1 ok"]
    assert calls_of(client) == one_run * 6
    assert {(run.entry.tokens, run.thread_id) for run in client.history.runs} == {(2 * 18, "chat-7")}
    models = client.calls("model")
    assert [bool(each.entry.chunks) for each in models[1::2]] == [False, False, True] * 2
    assert "hidden-value" not in json.dumps([each.args for each in models])
    for reply in models[1::2]:
        shown = client.do(f"show {reply.entry.seq}")
        for text in ("Be brief.", "hello", "lookup", "found", "It is on its way.", "temperature"):
            assert text in shown


def test_a_missing_seam_stops_a_paused_program_and_is_named_once_to_a_watched_one(lab):
    source = """
        import agent_hook
        from agents.run_internal import tool_execution

        # As if a release had moved it: the SDK works, but the name is not where the adapter looks.
        moved = vars(tool_execution).pop("_invoke_function_tool_with_metadata")
        agent_hook.listen()
        tool_execution._invoke_function_tool_with_metadata = moved
        for mode in ("run", "streamed"):
            attempt(mode, Agent(name="Clerk", tools=[refund], model=script([ask("refund", order="A")], "Paid.")))
    """
    named = "has no agents.run_internal.tool_execution._invoke_function_tool_with_metadata"
    paused = lab.start([SHOP, source.replace("listen()", "listen(pause=True)")])
    assert paused.finish(2) == "" and named in paused.stderr

    watched, client = lab.record([SHOP, source], env={"AGDBG": ""})
    assert [(each["final"], each["ran"]) for each in reports(watched)] == [("Paid.", [["refund", "A", 1, None]])] * 2
    assert watched.stderr.count(named) == 1
    assert "running without the adapter" in client.calls("fault")[0].entry.name
    assert client.calls("model", "tool") == []  # This model sends no request, so the wire sees nothing either.


def test_a_package_of_the_program_that_is_also_called_agents_is_left_alone(lab):
    lab.write("", "agents/__init__.py")
    lab.write("class Runner: ...", "agents/run.py")
    program = lab.start("import agents.run", env={"AGDBG": "1"})
    program.finish()
    assert program.stderr == ""
