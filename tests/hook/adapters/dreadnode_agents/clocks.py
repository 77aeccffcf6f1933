import asyncio

import litellm
from dreadnode.agents import events
from dreadnode.agents.stopping import elapsed_time
from dreadnode.agents.subagent import SubAgentToolset

import agent_hook

from .fakes import make, report


async def main():
    limited = litellm.RateLimitError("slow down", "fake", "fake")
    patience = {"backoff_max_time": 3, "backoff_base_factor": 0, "backoff_jitter": False}
    report(await make("patient", limited, "through", **patience).run("go"))

    report(await make("timed", "ok", hooks=[elapsed_time(1000)]).run("go"))

    parent = make("parent", [("spawn_agent", '{"task": "look"}')], "inner", "outer")
    parent.tools = [SubAgentToolset(parent_agent=parent)]
    report(await parent.run("go"))

    report(await make("ends", [("lookup", '{"order": "A"}')], stop_conditions=[lambda steps: steps]).run("go"))

    both = [("refund", '{"amount": 900}'), ("lookup", '{"order": "A"}')]
    for name in ("at_tools", "at_model"):
        try:
            await make(name, both, "never").run("go")
        except agent_hook.Aborted:
            print(name, "aborted")

    async with make("left", "hi").stream("go") as stream:
        async for event in stream:
            if isinstance(event, events.GenerationContent):
                break


asyncio.run(main())
