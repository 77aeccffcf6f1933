"""What a LangGraph program shows, and that watching it changes nothing."""

import importlib.util

import pytest

from tests.hook.adapters.langgraph_programs import AGENT, BASICS, finished, lines, needs_langgraph
from tests.provider import Provider, calls, says

pytestmark = needs_langgraph

EVERY_WAY = r"""
import re
from langchain_core.runnables import RunnableLambda
from langgraph.func import entrypoint, task
from langgraph.types import RetryPolicy

def ask(state):
    return {"log": [interrupt("ok?")]}

def note(state):
    return {"log": ["note"]}

def flaky(state, runtime):
    if runtime.execution_info.node_attempt == 1:
        raise ConnectionError("once")
    return {"log": ["second try"]}

def fail(state):
    raise KeyError("boom")

def words(state):
    return {"log": [chunk.content for chunk in Scripted().stream("hi")]}

async def async_words(state):
    return {"log": [chunk.content async for chunk in Scripted().astream("hi")]}

def leave(state):
    return Command(graph=Command.PARENT, goto="note", update={"amount": 1})

@task
def double(number):
    return 2 * number

def graphs():
    saved = lambda: {"checkpointer": InMemorySaver()}
    piped = RunnableLambda(lambda state: "hi") | Scripted() | (lambda reply: {"log": [reply.content]})
    retried = StateGraph(Log).add_node(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    jumping = StateGraph(Log).add_node("inner", chain(Log, leave)).add_node(note).add_edge(START, "inner")
    start, resume = {"log": []}, Command(resume="yes")
    yield agent("1"), [ASK]
    yield agent("1", middleware=[HumanInTheLoopMiddleware({"refund": True})], **saved()), [
        ASK, Command(resume={"decisions": [{"type": "approve"}]})]
    yield chain(Log, note, ("inner", chain(Log, ask)), **saved()), [start, resume]
    yield chain(Log, note, flaky, interrupt_before=["flaky"], **saved()), [start, None]
    yield chain(Log, ask), [start, resume]
    yield chain(Log, ("piped", piped), ("words", RunnableLambda(words, async_words)), fail), [start, 5]
    yield retried.add_edge(START, "flaky").compile(), [start]
    yield jumping.compile(), [start]
    yield entrypoint(**saved())(lambda number: [double(number).result(), interrupt("go?")]), [4, resume]

async def listed(chunks):
    return [chunk async for chunk in chunks]

async def events(graph, *given):
    seen = await listed(graph.astream_events(*given))
    return [(each["event"], each["name"], sorted(each["tags"]), each["data"]) for each in seen]

MODES = {"stream_mode": ["updates", "values", "messages"], "subgraphs": True}
WAYS = {
    "invoke": lambda graph, *given: graph.invoke(*given),
    "v2": lambda graph, *given: graph.invoke(*given, version="v2"),
    "ainvoke": lambda graph, *given: asyncio.run(graph.ainvoke(*given)),
    "stream": lambda graph, *given: list(graph.stream(*given, **MODES)),
    "astream": lambda graph, *given: asyncio.run(listed(graph.astream(*given, version="v2", **MODES))),
    "events": lambda graph, *given: asyncio.run(events(graph, *given)),
    "first": lambda graph, *given: next(graph.stream(*given)),
}
for name, way in WAYS.items():
    for graph, inputs in graphs():
        for given in inputs:
            try:
                outcome = way(graph, given, thread("t"))
            except Exception as error:
                outcome = error, getattr(error, "__notes__", None)
            print(name, re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}|0x[0-9a-f]+", "ID", repr(outcome)))
"""


def test_results_chunks_events_and_exceptions_are_equal_with_the_hook_off_and_on(lab):
    off = lab.start([BASICS, AGENT, EVERY_WAY], name="off.py")
    on, client = lab.record(["import agent_hook", BASICS, AGENT, EVERY_WAY])
    assert lines(on) == finished(off)
    assert on.stderr == off.stderr
    assert {"invoke", "events"} < {line.split()[0] for line in lines(on)} and "second try" in on.stdout
    assert not [entry.name for entry in client.history.entries if entry.kind == "fault" or entry.status == "running"]


ROUTES = """
from langgraph.func import entrypoint, task

def visit(name):
    return name, lambda state: {"log": [name]}

def jump(state):
    return Command(goto="left")

inner = chain(Log, visit("left"), visit("deep"))
hidden = {"inner": chain(Log, visit("found"))}
builder = StateGraph(Log)
for node in [visit("route"), ("sub", inner), ("jump", jump), *map(visit, ["left", "right", "join", "each", "unused"])]:
    builder.add_node(*node)
builder.add_node("late", lambda state: hidden["inner"].invoke({"log": []}))
builder.add_edge(START, "route").add_conditional_edges("route", lambda state: "sub")
builder.add_edge("sub", "jump").add_edge("sub", "right").add_edge(["left", "right"], "join")
builder.add_conditional_edges("join", lambda state: [Send("each", {"item": item}) for item in "ab"])
builder.add_conditional_edges("each", lambda state: "more", {"more": "late", "done": END})
builder.compile(name="routes").invoke({"log": []}, thread("t-7"))

@task
def double(number):
    return 2 * number

@entrypoint()
def workflow(numbers):
    return [each.result() for each in map(double, numbers)]

workflow.invoke([1, 2])
"""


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


REAL_CLIENT = """
import agent_hook
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

@tool
@agent_hook.tool
def look_up(order: str) -> dict:
    '''Finds an order.'''
    return {"total": 900}

@agent_hook.step
def closing(state):
    return {"messages": [sum(model.stream("bye"), AIMessageChunk(""))]}

model = ChatOpenAI(model="small-1", temperature=0.5, stream_usage=True)
graph = chain(MessagesState, ("helper", create_agent(model, [look_up])), ("close", closing))
agent_hook.listen()
graph.invoke(ASK)
list(graph.stream(ASK, stream_mode="messages", subgraphs=True))
"""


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
