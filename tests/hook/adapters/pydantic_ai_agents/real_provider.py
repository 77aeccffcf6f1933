import asyncio

from pydantic_ai import Agent

import agent_hook

from .driving import drive_async

agent = Agent("openai-chat:gpt-4o", instructions="Be brief.")


@agent.tool_plain(name="refund")
@agent_hook.tool
def pay_back(amount: int):
    print("refunded", amount)


@agent.tool_plain
def unused(): ...


async def main():
    for entry in ("run", "run_stream"):
        print((await drive_async(entry, agent, "hi"))[0])


asyncio.run(main())
