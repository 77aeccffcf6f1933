import asyncio
import os

import litellm
from dreadnode.agents import Agent
from dreadnode.agents.tools import tool
from dreadnode.generators.generator import get_generator

litellm.suppress_debug_info = True


@tool
def refund(amount: int) -> dict:
    """Pays money back."""
    print("RAN refund")
    if amount > 500:
        raise ValueError("over the limit")
    return {"paid": amount}


def make(name):
    model = get_generator("openai/gpt-4o")
    model.api_key = os.environ["OPENAI_API_KEY"]
    return Agent(name=name, model=model, instructions="Help.", tools=[refund])


async def main():
    print((await make("plain").run("Help.")).messages[-1].content)
    async with make("streamed").stream("Help.") as events:
        print([type(event).__name__ async for event in events])
    end = (await make("failed").run("Help.")).events[-1]
    print(end.stop_reason, type(end.error).__name__)


asyncio.run(main())
