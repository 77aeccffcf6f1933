"""A program that answers its own interrupt after the debugger has."""

import threading

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

import agent_hook
from tests.hook.adapters.langgraph_agents.basics import Log, chain, out, run, thread

agent_hook.listen()


def small(state):
    out("paid", ["small", interrupt("pay 5?")])


def large(state):
    out("paid", ["large", interrupt("pay 900?")])


payments = chain(Log, small, large, checkpointer=InMemorySaver())
run(payments, {"log": []}, thread("race"))
for number in range(3):
    input(f"ready {number}\n")
    for each in threading.enumerate():
        if number and each.name.startswith("agdbg-resume"):
            each.join()  # The next question is listed a moment before the debugger's call has returned.
    try:
        run(payments, Command(resume=f"program {number}"), thread("race"))
    except agent_hook.Refused as refusal:
        out("refused", str(refusal))
