import asyncio
import sys

import shop
from pydantic_ai import Agent


async def stream():
    async with agent.run_stream("Help.") as result:
        return "".join([text async for text in result.stream_text(delta=True, debounce_by=None)])


agent = Agent("openai-chat:small", name="support", instructions=shop.INSTRUCTIONS, tools=[shop.refund])
match sys.argv[1]:
    case "sync":
        print("ANSWER", agent.run_sync("Help.").output)
    case "async":
        print("ANSWER", asyncio.run(agent.run("Help.")).output)
    case "streamed":
        print("ANSWER", asyncio.run(stream()))
