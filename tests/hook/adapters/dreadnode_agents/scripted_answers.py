import asyncio
import os

import openai
from dreadnode.agents import Trajectory
from dreadnode.generators.generator.base import GeneratedMessage

from agent_hook.testing import script

from .fakes import make, report
from .http_provider import provider


async def twice(agent):
    return await asyncio.gather(*(agent.run("go", trajectory=Trajectory()) for _ in range(2)))


asks = {"tool_calls": [{"function": {"name": "refund", "arguments": {"amount": 5}}}]}
with script(replies=[asks, GeneratedMessage.from_text("paid"), "bare"], results={"refund": ["scripted"]}):
    report(asyncio.run(make("scripted").run("go")))
    client = openai.OpenAI(api_key="none", base_url=provider().params.api_base)
    reply = client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "hi"}])
    print(reply.choices[0].message.content)
assert not os.path.exists("did.txt")


asyncio.run(twice(make("shared", *[[("refund", '{"amount": 1}')]] * 2, "one", "two")))
