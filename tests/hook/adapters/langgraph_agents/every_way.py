import asyncio
import re

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt

from tests.hook.adapters.langgraph_agents.agent import agent
from tests.hook.adapters.langgraph_agents.basics import ASK, Log, Scripted, chain, thread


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
    def saved():
        return {"checkpointer": InMemorySaver()}

    piped = RunnableLambda(lambda state: "hi") | Scripted() | (lambda reply: {"log": [reply.content]})
    retried = StateGraph(Log).add_node(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    jumping = StateGraph(Log).add_node("inner", chain(Log, leave)).add_node(note).add_edge(START, "inner")
    start, resume = {"log": []}, Command(resume="yes")
    yield agent("1"), [ASK]
    yield (
        agent("1", middleware=[HumanInTheLoopMiddleware({"refund": True})], **saved()),
        [ASK, Command(resume={"decisions": [{"type": "approve"}]})],
    )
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
