"""One order's workflow on each kind of machine. `fire(event, ...)` triggers it, and `order` holds its fields."""

import importlib.util
import textwrap

import pytest

from agent_hook.protocol.decoding import decode_line
from agent_hook.protocol.events import Refusal

needs_libraries = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("transitions", "statemachine"))),
    reason="transitions or python-statemachine is not installed",
)

_HEAD = """
import asyncio, copy, gc, inspect, os, pickle, sys, threading, time, weakref
import agent_hook

@agent_hook.tool
def charge(amount):
    print("charged", amount)
    return f"receipt {amount}"

class Order:
    def __init__(self):
        self.amount, self.checks, self.receipt = 0, 0, None

    def is_small(self, **payload):
        self.checks += 1
        return 100 / self.amount > 1

    ASYNC def note(self, amount: int):
        self.amount = amount

    ASYNC def pay(self, **payload):
        self.receipt = charge(self.amount)

    ASYNC def linger(self, fails: bool = False):
        print("lingering")
        while not os.path.exists("go"):
            SLEEP(0.01)
        print("lingered")
        if fails:
            raise RuntimeError("out of ink")
"""
_TRANSITIONS = """
from transitions import Machine
from transitions.extensions import AsyncMachine, HierarchicalAsyncMachine, LockedHierarchicalMachine, LockedMachine

def build():
    order = Order()
    states = ["draft", "review", {"name": "paid", "on_enter": "pay"}, {"name": "done", "final": True}]
    machine = KIND(order, states=states, initial="draft", OPTIONS)
    machine.add_transition("submit", "draft", "review", before="note")
    machine.add_transition("approve", "review", "paid", conditions="is_small")
    machine.add_transition("reject", "review", "draft")
    machine.add_transition("stamp", "review", "=", after="linger")
    machine.add_transition("close", "paid", "done")
    return order, order.trigger
"""
_STATEMACHINE = """
from statemachine import State, StateChart, StateMachine

class Flow(KIND):
    draft, review, paid, done = State(initial=True), State(), State(enter="pay"), State(final=True)
    submit = draft.to(review, before="note")
    approve = review.to(paid, cond="is_small")
    reject = review.to(draft)
    stamp = review.to.itself(after="linger")
    close = paid.to(done)

def build():
    order = Order()
    return order, Flow(order).send
"""
_TAIL = """
order, trigger = build()

async def fire(event, *args, by=trigger, **kwargs):
    try:
        result = by(event, *args, **kwargs)
        return await result if inspect.isawaitable(result) else result
    except Exception as error:
        return type(error).__name__

async def line():
    return await asyncio.to_thread(input)
"""

KINDS = [
    "Machine", "LockedMachine queued", "LockedHierarchicalMachine", "AsyncMachine", "HierarchicalAsyncMachine queued",
    "StateMachine", "StateChart", "StateMachine async", "StateChart async",
]  # fmt: skip
MAIN_KINDS = ["Machine", "AsyncMachine", "StateChart", "StateMachine async"]


def program(kind, body):
    """`body` is that of an async main function."""
    name, *options = kind.split()
    is_async = "async" in kind.lower()
    machine = _STATEMACHINE if name.startswith("State") else _TRANSITIONS
    source = _HEAD + machine.replace("KIND", name).replace("OPTIONS", f"queued={'queued' in options}") + _TAIL
    source = source.replace("ASYNC ", "async " * is_async)
    source = source.replace("SLEEP", "await asyncio.sleep" if is_async else "time.sleep")
    return f"{source}\nasync def main():\n{textwrap.indent(textwrap.dedent(body), '    ')}\nasyncio.run(main())\n"


def recorded(client, kind):
    events = map(decode_line, client.source.file.read_bytes().splitlines())
    return [event for event in events if isinstance(event, kind)]


def refusals(client):
    return [(each.event, each.cause, each.by_hand) for each in recorded(client, Refusal)]


def resting(client, state):
    """The hold of a machine, once it is at rest in that state."""

    def find():
        return next(
            (each for each in client.source.status.holds if (each.subject, each.name) == ("machine", state)), None
        )

    client.until(find)
    return find()
