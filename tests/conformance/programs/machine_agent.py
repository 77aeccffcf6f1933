"""A machine whose one transition has the conversation. The arguments are its library and the style."""

import asyncio
import sys

import statemachine
import transitions.extensions.asyncio
from decorated import converse, converse_async

LIBRARY, STYLE = sys.argv[1:]


class Desk:
    def serve(self, question: str):
        print("ANSWER", converse(question=question))


class AsyncDesk:
    async def serve(self, question: str):
        print("ANSWER", await converse_async(question))


class Support(statemachine.StateMachine):
    waiting, served = statemachine.State(initial=True), statemachine.State(final=True)
    ask = waiting.to(served, on="serve")


def build(desk, machine_class):
    if LIBRARY == "statemachine":
        return Support(desk)
    machine = machine_class(desk, states=["waiting", {"name": "served", "final": True}], initial="waiting")
    machine.add_transition("ask", "waiting", "served", after="serve")
    return desk


async def main():
    await build(AsyncDesk(), transitions.extensions.asyncio.AsyncMachine).ask(question="Help.")


if STYLE == "async":
    asyncio.run(main())
else:
    build(Desk(), transitions.Machine).ask(question="Help.")
