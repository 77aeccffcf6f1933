import sys

import agent_hook

PROMPT = "You are a careful agent. " * 20
MACHINE = {"initial": "a", "states": {"a": {"on": {"GO": "b"}}, "b": {}}}
state = {"prompt": PROMPT, "fixed": list(range(30)), "n": -1}


@agent_hook.tool
def work(n: int, prompt: str):
    state["n"] = n
    return "x" * 100


@agent_hook.tool
def brief(words):
    input()


@agent_hook.step
def batch(words):
    for _ in range(int(sys.argv[1])):
        work(state["n"] + 1, PROMPT)


with agent_hook.run("long", state=state, machine=MACHINE):
    agent_hook.enter("b", event="GO")
    brief(["word"] * 30)
    batch(["word"] * 30)
    print("worked")
    input()
with agent_hook.run("short"):
    work(0, "alone")
