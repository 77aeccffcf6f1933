"""The programs whose recordings the debugger's commands are measured on."""

import contextlib
import os
import random

import agent_hook

_WORDS = ("order", "refund", "parcel", "depot", "invoice", "customer", "address", "courier", "delay", "status")


def _sentence(seed, words):
    return " ".join(random.Random(seed).choices(_WORDS, k=words)) + f" {seed}."


@agent_hook.model
def chat(messages: list) -> dict:
    return {"role": "assistant", "content": _sentence(f"reply {messages[-1]['content'][-12:]}", 70)}


@agent_hook.tool
def lookup(number):
    return f"result {number}"


@agent_hook.tool
def refund(amount):
    return amount


def prompts(turns):
    messages = []
    for turn in range(turns):
        messages += [{"role": role, "content": _sentence(f"{role} {turn}", 70)} for role in ("assistant", "user")]
        yield messages


def converse(turns, aside_at=None):
    """Each prompt is the whole conversation, which is also the state. An aside is a message that only one run has."""
    agent_hook.listen()
    state = {"messages": []}
    with agent_hook.run("chat", state=state):
        for turn in range(turns):
            state["messages"] += [{"role": "user", "content": "By the way."}] * (turn == aside_at)
            state["messages"].append({"role": "user", "content": _sentence(turn, 70)})
            state["messages"].append(chat(state["messages"]))


def hold_behind(events):
    agent_hook.listen()
    with agent_hook.run("support"):
        for number in range(events // 2):
            lookup(number)
        agent_hook.listen(pause=True)
        os.write(1, b"pausing\n")
        refund(900)


def wander(states):
    """Four moves for each state, in a random order."""
    agent_hook.listen()
    pick = random.Random(1)
    with agent_hook.run("tangle"):
        for _ in range(4 * states):
            agent_hook.enter(f"state{pick.randrange(states)}")


@agent_hook.step
def review(state, number):
    state["rows"][f"row{number % len(state['rows'])}"]["seen"] += 1
    lookup(number)
    return state


def edit_rows(steps, rows=1000):
    """A large state, which each step takes, changes a little and returns."""
    agent_hook.listen()
    state = {"rows": {f"row{number}": {"note": _sentence(number, 6), "seen": 0} for number in range(rows)}}
    with agent_hook.run("rows", state=state):
        for number in range(steps):
            review(state, number)


@agent_hook.tool
def poll(job):
    if job == 3:
        raise TimeoutError("busy")
    return "pending"


def poll_twice(calls):
    """Two runs of the same few calls, in different orders."""
    agent_hook.listen()
    for seed in range(2):
        with agent_hook.run("polls"):
            for job in random.Random(seed).choices((1, 1, 1, 2, 3), k=calls):
                with contextlib.suppress(TimeoutError):
                    poll(job)
