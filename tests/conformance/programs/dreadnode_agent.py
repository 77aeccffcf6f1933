import asyncio
import os
import sys

import litellm
import shop
from dreadnode.agents import Agent
from dreadnode.agents.tools import tool
from dreadnode.generators.generator import get_generator

refund = tool(shop.refund)


async def main():
    if sys.argv[1] == "async":
        return (await agent.run("Help.")).messages[-1].content
    async with agent.stream("Help.") as events:
        steps = [event async for event in events if type(event).__name__ == "GenerationStep"]
    return steps[-1].messages[-1].content


litellm.suppress_debug_info = True
model = get_generator("openai/gpt-4o")
model.api_key = os.environ["OPENAI_API_KEY"]
agent = Agent(name="support", model=model, instructions=shop.INSTRUCTIONS, tools=[refund])
print("ANSWER", asyncio.run(main()))
