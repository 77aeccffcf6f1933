"""A conversation of 2,000 turns, against one `json.dumps` of each prompt, which any client spends to send them.

A turn is a model call with the whole history, and a tool call that returns a tau-retail result as text. With
decorators, the whole run counts. On LangGraph, the run with the hook off is taken off, and the reducer is
`operator.add`; most of the rest is three checks of the history a turn, at about eight objects a message. A replay
records as it goes, and compares each prompt and state on top of that. The peer is measured on every 40th prompt, in
OpenAI's shape. Each figure is from one run.

Two rows have 500 turns. Where each prompt is a new copy of the history, its messages are compared with the last ones in
Python, since copies cannot be watched in bulk. On Pydantic AI the tool returns its result as a dict, and the history is
checked eight times a turn, as two steps and two calls start and end.
"""

import contextlib
import functools
import json
import operator
from typing import Annotated, TypedDict

from tests.benchmarks import payloads
from tests.benchmarks.measuring import Row, cpu_seconds, in_child
from tests.benchmarks.state import recording

TURNS = 2000
FEWER_TURNS = 500
SAMPLED = 40
PEER = "`json.dumps` of every prompt"


@functools.cache
def order_text(order):
    return json.dumps({"order": order, **payloads.tau_result(order)})


def reply(turn):
    call = {"name": "find_order", "arguments": json.dumps({"order": turn})}
    calls = [{"id": f"call-{turn}", "type": "function", "function": call}]
    return {"role": "assistant", "content": payloads.prose(turn, 120), "tool_calls": calls}


def answer(turn, text):
    return {"role": "tool", "tool_call_id": f"call-{turn}", "content": text}


def dumps_seconds(turns):
    """Its cost grows evenly, so every 40th prompt stands for those around it."""
    messages = [each for turn in range(turns) for each in (reply(turn), answer(turn, order_text(turn)))]
    prompts = [messages[: 2 * turn] for turn in range(SAMPLED // 2, turns, SAMPLED)]
    return SAMPLED * sum(cpu_seconds(functools.partial(json.dumps, prompt)) for prompt in prompts)


def with_decorators(has_state, turns, replayed=None, is_copied=False):
    """The CPU time, and the recording."""
    import agent_hook
    from agent_hook import testing

    replies, texts = list(map(reply, range(turns))), list(map(order_text, range(turns)))
    ask = agent_hook.model(lambda messages: replies[len(messages) // 2], name="ask")
    find_order = agent_hook.tool(lambda order: texts[order], name="find_order")

    def converse():
        messages = [{"role": "user", "content": "Where are my orders?"}]
        replaying = testing.replay(replayed) if replayed else contextlib.nullcontext()
        with replaying, agent_hook.run("support", state={"messages": messages} if has_state else None):
            for turn in range(turns):
                messages.append(ask(list(map(dict, messages)) if is_copied else messages))
                messages.append(answer(turn, find_order(turn)))

    agent_hook.listen()
    return cpu_seconds(converse), str(recording())


def on_langgraph(is_on, turns):
    """With `operator.add`, since the time that `add_messages` takes would drown the hook's."""
    from langchain_core.messages import HumanMessage

    import agent_hook
    from tests.benchmarks.graph import build

    class State(TypedDict):
        messages: Annotated[list, operator.add]

    texts = list(map(order_text, range(turns + 1)))
    graph = build(2 * turns, State, lambda order: texts[order // 2])
    if is_on:
        agent_hook.listen()
    given = {"messages": [HumanMessage("Where are my orders?")]}
    return cpu_seconds(lambda: graph.invoke(given, {"recursion_limit": 4 * turns}))


def on_pydantic_ai(is_on, turns):
    from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart, UsageLimits
    from pydantic_ai.models.function import FunctionModel

    import agent_hook

    async def ask(messages, info):
        turn = len(messages) // 2
        part = ToolCallPart("find_order", {"order": turn}) if turn < turns else TextPart("They have all left.")
        return ModelResponse([part], usage=RequestUsage(input_tokens=turn, output_tokens=20))

    async def find_order(order: int) -> dict:
        return payloads.tau_result(order)

    if is_on:
        agent_hook.listen()
    agent, limits = Agent(FunctionModel(ask), tools=[find_order]), UsageLimits(request_limit=None)
    return cpu_seconds(lambda: agent.run_sync("Where are my orders?", usage_limits=limits))


def rows():
    dumps = in_child(dumps_seconds, TURNS)
    for has_state, what in ((False, "a 2,000-turn conversation"), (True, "one that is also the run's state")):
        seconds, file = in_child(with_decorators, has_state, TURNS)
        yield Row(f"Recording {what}", seconds, dumps, PEER, 1)
    yield Row("Replaying that", in_child(with_decorators, True, TURNS, file)[0], dumps, PEER, 1)
    added = in_child(on_langgraph, True, TURNS) - in_child(on_langgraph, False, TURNS)
    yield Row("What recording one adds to LangGraph", added, dumps, PEER, 1)
    dumps = in_child(dumps_seconds, FEWER_TURNS)
    seconds, _ = in_child(with_decorators, False, FEWER_TURNS, None, True)
    yield Row("Recording 500 turns, each prompt a copy", seconds, dumps, PEER, 1)
    added = in_child(on_pydantic_ai, True, FEWER_TURNS) - in_child(on_pydantic_ai, False, FEWER_TURNS)
    yield Row("What 500 add to Pydantic AI", added, dumps, PEER, 1)
