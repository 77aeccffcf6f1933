import asyncio

from dreadnode.agents import Agent, events
from dreadnode.agents.engines.base import AgentEngine
from dreadnode.generators.generator.base import Usage
from dreadnode.generators.message import Message

import agent_hook

from .fakes import did, make, report

Agent._backoff, Agent._ask = Agent._try_backoff, Agent._generate_once
del Agent._try_backoff, Agent._generate_once
agent = make("late", [("lookup", '{"order": "A"}')], "done", "shared")
agent_hook.listen(pause=True)
Agent._try_backoff, Agent._generate_once = Agent._backoff, Agent._ask


class Foreign(AgentEngine):
    name = "foreign"

    async def run_loop(self, ctx):
        did("engine")
        yield events.GenerationStep(messages=[Message("assistant", "hi")], usage=Usage(input_tokens=7))
        yield events.AgentEnd(stop_reason="finished")


async def main():
    for _ in range(2):
        report(await agent.run("go"))
    report(await make("foreign", engine=Foreign()).run("go"))


asyncio.run(main())
