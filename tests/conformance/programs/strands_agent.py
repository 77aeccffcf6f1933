import asyncio
import os
import sys

import shop
from strands import Agent, tool
from strands.models import BedrockModel


async def stream():
    return "".join([event.get("data", "") async for event in agent.stream_async("Help.")])


style, url = sys.argv[1], os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]
model = BedrockModel(model_id="us.amazon.nova-pro-v1:0", endpoint_url=url, streaming=style == "streamed")
agent = Agent(model=model, system_prompt=shop.INSTRUCTIONS, tools=[tool(shop.refund)], callback_handler=None)
match style:
    case "sync":
        print("ANSWER", str(agent("Help.")).strip())
    case "async":
        print("ANSWER", str(asyncio.run(agent.invoke_async("Help."))).strip())
    case "streamed":
        print("ANSWER", asyncio.run(stream()))
