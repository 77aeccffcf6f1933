"""What a LangGraph program shows, and that watching it changes nothing."""

import importlib.util

import pytest

from agdbg.text.names import input_label
from tests.hook.adapters.langgraph_programs import AGENT, BASICS, finished, lines, needs_langgraph, piece
from tests.provider import Provider, calls, says

pytestmark = needs_langgraph

EVERY_WAY = piece("every_way")


def test_results_chunks_events_and_exceptions_are_equal_with_the_hook_off_and_on(lab):
    off = lab.start([BASICS, AGENT, EVERY_WAY], name="off.py")
    on, client = lab.record(["import agent_hook", BASICS, AGENT, EVERY_WAY])
    assert lines(on) == finished(off)
    assert on.stderr == off.stderr
    assert {"invoke", "events"} < {line.split()[0] for line in lines(on)} and "second try" in on.stdout
    assert not [entry.name for entry in client.history.entries if entry.kind == "fault" or entry.status == "running"]


ROUTES = piece("routes")


def test_the_diagram_has_subgraphs_the_edges_taken_and_no_false_end(lab):
    _, client = lab.record(["import agent_hook", BASICS, ROUTES])
    run, functional = client.history.runs
    trail, end = run.trail, client.history.last_seq
    assert (run.entry.name, run.thread_id) == ("routes", "t-7")
    taken = {(edge.source, edge.target) for edge in trail.edges if trail.visits(edge, end)}
    assert taken == set(map(tuple, map(str.split, [
        "route sub", "sub.left sub.deep", "sub jump", "sub right", "jump left", "left join", "right join", "join each",
        "each late",
    ])))  # fmt: skip
    assert {(edge.source, edge.target) for edge in trail.edges} == taken
    # LangGraph also ends at a node that nothing leaves. An untyped router or a `Command` is no such end.
    ends = {node.id for node in trail.nodes.values() if node.final}
    assert ends == {"each", "unused", "late", "sub.deep", "late.found"}
    assert {node.id: node.parent for node in trail.nodes.values() if node.parent} == {
        "sub.left": "sub",
        "sub.deep": "sub",
        "late.found": "late",
    }
    assert [trail.visits(node, end) for node in ("left", "sub.left", "each", "unused")] == [1, 1, 2, 0]
    steps = client.calls("step")
    assert sorted(step.args["item"] for step in steps if step.entry.name == "each") == ["a", "b"]
    assert client.history.state(run)["log"][-1] == "found"
    tasks = [step for step in steps if step.entry.run is functional and step.entry.parent.name == "workflow"]
    assert sorted((step.args["number"], step.result) for step in tasks) == [(1, 2), (2, 4)]


REAL_CLIENT = piece("real_client")


@pytest.mark.skipif(not importlib.util.find_spec("langchain_openai"), reason="langchain-openai is not installed")
def test_listening_after_the_imports_counts_each_call_once_with_usage_and_chunks(lab):
    provider = lab.enter_context(Provider([calls(("look_up", {"order": "8"})), says("It cost 900."), says("Bye.")] * 2))
    program = lab.start([BASICS, REAL_CLIENT], env=provider.env)
    finished(program)
    client = lab.open(next((lab.folder / "home").rglob(f"*-{program.pid}-*")))
    assert client.outline() == 2 * [
        "run LangGraph ok",
        "  step helper ok",
        "    step helper.model ok",
        "      model small-1 ok",
        "    step helper.tools ok",
        "      tool look_up ok",
        "    step helper.model ok",
        "      model small-1 ok",
        "  step close ok",
        "    model small-1 ok",
    ]
    models = client.calls("model")
    assert [model.entry.tokens for model in models] == [18] * 6
    assert [bool(model.entry.chunks) for model in models] == [False, False, True, False, True, True]
    assert [model.result["content"] for model in models] == ["", "It cost 900.", "Bye."] * 2
    assert models[0].args["temperature"] == 0.5 and models[0].args["tools"][0]["function"]["name"] == "look_up"
    assert "not-a-key" not in str(models[0].args)
    assert [(call.args, call.result) for call in client.calls("tool")] == [({"order": "8"}, {"total": 900})] * 2


MISSING_SEAMS = """
import agent_hook
from langgraph.pregel import _loop, _retry

# A LangGraph whose internals have other names.
_loop.PregelLoopV2 = _loop.PregelLoop
del _loop.PregelLoop
touch = _retry._TimedAttemptScope.touch
del _retry._TimedAttemptScope.touch
agent_hook.listen(pause=True)
_retry._TimedAttemptScope.touch = touch
for _ in range(2):
    out(agent("1").invoke(ASK)["messages"][-1].text)
"""


def test_with_a_seam_gone_it_says_so_once_and_refuses_a_breakpoint_on_a_node(lab):
    program = lab.start([BASICS, AGENT, MISSING_SEAMS.replace("pause=True", ""), "out('ready'); input()"])
    program.printed("ready")
    assert "PregelLoop" in lab.attach(program).refusal("break state tools")
    program.type()
    assert program.finish().count("refunded 1 900") == 2
    assert program.stderr.count("PregelLoop") == program.stderr.count("without the adapter for langgraph") == 1


@pytest.mark.parametrize("first", ["langgraph.pregel", "langgraph.func", "langchain.agents"])
def test_listening_before_the_imports_works_whichever_module_comes_first(lab, first):
    _, client = lab.record([f"import agent_hook, {first}", BASICS, AGENT, "agent('1').invoke(ASK)"])
    assert [call.entry.name for call in client.calls("run", "step", "model", "tool")] == [
        "LangGraph", "model", "scripted", "tools", "refund", "model", "scripted",
    ]  # fmt: skip


def test_parallel_subgraphs_are_groups_named_by_their_input_each_with_its_own_state(lab):
    _, client = lab.record(["import agent_hook", BASICS, piece("side_by_side")])
    groups = [entry for entry in client.history.entries if entry.kind == "group" or entry.name == "sent"]
    topics = [input_label(client.history, group, 20) for group in groups]
    assert sorted(topics[:3]) == sorted(topics[3:]) == ["Qdrant", "db", "pgvector"]
    for group, topic in zip(groups, topics, strict=True):
        search, write = group.children
        client.do(f"goto {search.seq}")
        assert client.data("print state.topic") == topic
        assert {change["change"] for change in client.data("diff")} == {"added"}
        for entry in (write, group):
            client.do(f"goto {entry.seq}")
            assert [(each["before"], each["after"]) for each in client.data("diff")] == [(topic, topic.upper())]
        assert [row["seq"] for row in client.data(f"filter {group.seq} in within")] == [
            group.seq,
            search.seq,
            write.seq,
        ]


def test_a_completion_model_that_the_wire_cannot_see_is_named(lab):
    source = """
        import asyncio
        from langchain_core.language_models import FakeListLLM, FakeStreamingListLLM
        from langgraph.func import entrypoint

        @entrypoint()
        async def write(topic):
            first = FakeListLLM(responses=["a"]).invoke(topic)
            return first + await FakeStreamingListLLM(responses=["b"]).ainvoke(topic)

        print(asyncio.run(write.ainvoke("tides")))
    """
    program, client = lab.debug(source, "model")
    for name in ("FakeListLLM", "FakeStreamingListLLM"):
        client.do("wait")
        assert f"`break model` cannot hold the model of {name}" in client.debugger.hold.reason
        client.do("continue")
    assert program.finish() == "ab\n"
