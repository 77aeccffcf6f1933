"""One order's workflow on each kind of machine, and the scenarios that the tests play on it.

`fire(event, ...)` triggers the machine, and `order` holds its fields. The tests rewrite `KIND` and `SCENARIO`.
"""

import asyncio
import copy
import inspect
import os
import pickle
import sys
import threading
import time
from unittest import mock

import statemachine
import transitions.extensions
from statemachine import State

import agent_hook

KIND, SCENARIO = "Machine", "refusals"
CLASS_NAME, *OPTIONS = KIND.split()


@agent_hook.tool
def charge(amount):
    print("charged", amount)
    return f"receipt {amount}"


def short_waits_for_send():
    """`send` would wait for seconds on a transition that the test keeps open on purpose."""
    return mock.patch.multiple("agent_hook.kit.statecharts.injection", _OUTCOME_SECONDS=0.1, _TURN_SECONDS=0.3)


def lingering(fails):
    """Yields for each pause that a slow callback is to make."""
    if SCENARIO == "never_rests":
        print("lingering")
        yield from range(2)
    else:
        with short_waits_for_send():
            print("lingering")
            while not os.path.exists("go"):
                yield
    print("lingered")
    if fails:
        raise RuntimeError("out of ink")


class Order:
    def __init__(self):
        self.amount, self.checks, self.receipt = 0, 0, None

    def is_small(self, **payload):
        self.checks += 1
        return 100 / self.amount > 1

    if "async" in KIND.lower():

        async def note(self, amount: int):
            self.amount = amount

        async def pay(self, **payload):
            self.receipt = charge(self.amount)

        async def linger(self, fails: bool = False):
            for _ in lingering(fails):
                await asyncio.sleep(0.01)

    else:

        def note(self, amount: int):
            self.amount = amount

        def pay(self, **payload):
            self.receipt = charge(self.amount)

        def linger(self, fails: bool = False):
            for _ in lingering(fails):
                time.sleep(0.01)


if CLASS_NAME.startswith("State"):

    class Flow(getattr(statemachine, CLASS_NAME)):
        draft, review, paid, done = State(initial=True), State(), State(enter="pay"), State(final=True)
        submit = draft.to(review, before="note")
        approve = review.to(paid, cond="is_small")
        reject = review.to(draft)
        stamp = review.to.itself(after="linger")
        close = paid.to(done)

    def build():
        order = Order()
        return order, Flow(order).send

else:

    def build():
        order = Order()
        states = ["draft", "review", {"name": "paid", "on_enter": "pay"}, {"name": "done", "final": True}]
        machine_class = getattr(transitions.extensions, CLASS_NAME, transitions.Machine)
        machine = machine_class(order, states=states, initial="draft", queued="queued" in OPTIONS)
        assert type(machine).__name__ == CLASS_NAME
        machine.add_transition("submit", "draft", "review", before="note")
        machine.add_transition("approve", "review", "paid", conditions="is_small")
        machine.add_transition("reject", "review", "draft")
        machine.add_transition("stamp", "review", "=", after="linger")
        machine.add_transition("close", "paid", "done")
        return order, order.trigger


order, trigger = build()


async def fire(event, *args, by=trigger, **kwargs):
    try:
        result = by(event, *args, **kwargs)
        return await result if inspect.isawaitable(result) else result
    except Exception as error:
        return type(error).__name__


async def line():
    return await asyncio.to_thread(input)


async def refusals():
    for event, payload in [
        ("approve", {}),
        ("nonsense", {}),
        ("submit", {}),
        ("submit", {"amount": 500}),
        ("approve", {}),
        ("reject", {}),
        ("submit", {"amount": 5}),
        ("approve", {}),
    ]:
        print(event, await fire(event, **payload), order.state, order.checks)
    owner = getattr(trigger, "__self__", order)
    print(pickle.loads(pickle.dumps(owner)) is not None, copy.deepcopy(owner) is not None, sorted(vars(order)))
    print(await fire("close"), await fire("close"))


async def to_the_end():
    await fire("submit", amount=500)
    await fire("reject")
    await fire("submit", amount=500)
    await fire("approve")
    print(await fire("close"), order.state, order.receipt)


async def meets_a_send():
    await line()
    print("triggering")
    print("rejected:", await fire("reject") in (True, None), order.state)
    await line()
    os.remove("go")
    print("stamped:", await fire("stamp") in (True, None))
    await line()
    print(order.state, order.checks)


async def second_model():
    other = Order()
    trigger.func.__self__.add_model(other, initial="review")
    await line()
    print(await fire("stamp", by=other.trigger), order.state)
    await line()


async def overlapping_triggers():
    await fire("submit", 5)
    lingering = threading.Thread(target=trigger, args=["stamp"])
    lingering.start()
    await line()
    trigger("reject")
    open("go", "w").close()
    lingering.join()
    print(order.state)


async def beside_a_run():
    with agent_hook.run("shop"):
        await line()
        charge(1)
        await fire("submit", 5)
    await line()
    print(order.state)


async def never_rests():
    await fire("submit", 5)
    print("ticking")
    while not os.path.exists("stop"):
        assert await fire("stamp") in (True, None)
        await asyncio.sleep(0.005)


async def moved_by_both():
    _unused = build()
    while getattr(order, "state", None) != "review":
        await asyncio.sleep(0.01)
    await fire("reject")
    await fire("submit", 500)
    if sys.argv[1:]:
        await line()
    await fire("close")
    print(order.state, order.receipt, order.checks)


async def inside_tools():
    _, move_spare = build()
    agent_hook.tool(lambda: move_spare("submit", 1), name="aside")()
    agent_hook.tool(lambda: build()[1]("submit", 1), name="within")()
    with agent_hook.run("shop"):
        inner, move = build()
        move("submit", 5)
        charge(0)
        move("approve")
    print(inner.receipt)


async def failing():
    open("go", "w").close()
    stopped = await fire("submit", 5)
    await fire("submit", 5)
    print(stopped, await fire("stamp", fails=True), order.state)


asyncio.run(globals()[SCENARIO]())
