"""Graphs whose subgraphs and steps run side by side, or fail. Each is a run, named by what it does."""

import asyncio
import contextlib
import itertools

from langgraph.graph import START, StateGraph

import agent_hook
from tests.hook.adapters.langgraph_agents.basics import Log, chain

together, attempts = asyncio.Barrier(3), itertools.count()


@agent_hook.tool
def prices():
    return "the price list"


async def look_up(state):
    prices()
    return {}


async def wait(state):
    await together.wait()
    return {}


async def spin(state):
    await asyncio.sleep(0)
    return {"amount": state["amount"] + bool(state["amount"])}


async def flaky(state):
    return {"amount": 1 // next(attempts)}


async def broken(state):
    raise OSError("no disk")


async def side_by_side(state):
    await asyncio.gather(*(chain(Log, look_up, wait).ainvoke({"amount": amount}) for amount in range(3)))


async def in_turn(state):
    for amount in range(3):
        await chain(Log, look_up).ainvoke({"amount": amount})


async def one_is_stuck(state):
    rounds = [itertools.count(), itertools.count()]
    await asyncio.gather(*(cycle(each).ainvoke({"amount": amount}) for amount, each in enumerate(rounds)))


def cycle(rounds):
    builder = StateGraph(Log).add_sequence([("a", spin), ("b", spin)]).add_edge(START, "a")
    return builder.add_conditional_edges("b", lambda _: "a" if next(rounds) < 3 else []).compile()


async def caught(state):
    with contextlib.suppress(OSError):
        await chain(Log, broken, name="inner").ainvoke({"amount": 0})


async def passed_on(state):
    await chain(Log, broken, name="inner").ainvoke({"amount": 0})


async def tried_again(state):
    for _ in range(2):
        with contextlib.suppress(ZeroDivisionError):
            await chain(Log, flaky, name="inner").ainvoke({"amount": 0})


async def out_of_steps(state):
    with contextlib.suppress(RecursionError):
        await cycle(itertools.count()).ainvoke({"amount": 1}, {"recursion_limit": 2})


async def main():
    for node in (side_by_side, in_turn, one_is_stuck, caught, passed_on, tried_again, out_of_steps):
        with contextlib.suppress(OSError):
            await chain(Log, node, name=node.__name__).ainvoke({"log": []})
    builder = StateGraph(Log)
    for name, update in {"a": {"log": ["a"]}, "b": {"log": ["b"]}, "c": {"amount": 1}}.items():
        builder.add_node(name, lambda _, update=update: update).add_edge(START, name)
    builder.compile(name="merged").invoke({"log": []})


asyncio.run(main())
