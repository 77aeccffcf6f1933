import asyncio
import itertools
import sys

import agents
from agents import Agent, Runner, function_tool
from shop import ask, gist, report, script


@function_tool(timeout=1, timeout_behavior="raise_exception")
async def quick() -> str:
    return "in time"


@function_tool(timeout=600)
async def delegate() -> str:
    return (await Runner.run(Agent(name="Inner", model=script("Hi.")), "hello")).final_output


async def clock():
    for tick in itertools.count():
        await asyncio.sleep(0.1)
        print(f"tick {tick};", file=sys.stderr)


async def main():
    ticking = asyncio.create_task(clock())
    model = script([ask("quick")], [ask("delegate")], "Done.")
    settings = agents.ModelSettings(timeout=1)
    agent = Agent(name="Outer", tools=[quick, delegate], model=model, model_settings=settings)
    result = Runner.run_streamed(agent, "hello")
    async for _ in result.stream_events():
        pass
    ticking.cancel()
    report(history=gist(result.to_input_list()))


asyncio.run(main())
