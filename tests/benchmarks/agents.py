"""The agents whose runs the screen is measured on."""

import itertools
import os
import time

import agent_hook
from tests.benchmarks.measuring import memory_of

EVENTS_IN_A_TURN = 7


@agent_hook.model
def ask(messages: list) -> dict:
    return {"role": "assistant", "content": f"Looking into: {messages[0]['content']}", "usage": {"input_tokens": 90}}


@agent_hook.tool
def find_order(order: int) -> str:
    return f"Order {order} left the depot on Monday.".ljust(200, ".")


@agent_hook.tool
def read_page(page: int) -> str:
    """Long enough for the hook to remember it, in case it comes again."""
    return f"Page {page}".ljust(1000, ".")


def turn(state):
    state["turn"] += 1
    ask([{"role": "user", "content": f"Where is order {state['turn']}?"}])
    find_order(state["turn"])


STEPS = [agent_hook.step(turn, name=name) for name in ("plan", "act", "check")]


def work(events, turns_in_a_run=None, events_a_second=None):
    """A turn is a step with a model call, a tool call and a change of state."""
    agent_hook.listen()
    turns, started = events // EVENTS_IN_A_TURN + 1, time.monotonic()
    state = {"turn": 0}
    while state["turn"] < turns:
        with agent_hook.run("support", state=state):
            for step in itertools.islice(itertools.cycle(STEPS), turns_in_a_run or turns):
                step(state)
                if events_a_second:
                    due = started + state["turn"] * EVENTS_IN_A_TURN / events_a_second
                    time.sleep(max(0, due - time.monotonic()))


def walk_machine(states):
    """Enters each state of a machine in which every state leads on, and every third also back."""
    agent_hook.listen()
    machine = {f"state_{n}": {"on": {"NEXT": f"state_{(n + 1) % states}"}} for n in range(states)}
    for n in range(2, states, 3):
        machine[f"state_{n}"]["on"]["BACK"] = f"state_{n - 2}"
    with agent_hook.run("machine", machine={"initial": "state_0", "states": machine}):
        for n in range(1, 601):
            agent_hook.enter(f"state_{n % states}", "NEXT")


def memory_after(*counts):
    agent_hook.listen()
    calls, found = itertools.count(), []
    with agent_hook.run("support"):
        for count in counts:
            while (number := next(calls)) < count:
                read_page(number)
            found.append(memory_of(os.getpid(), "VmHWM"))
    return found
