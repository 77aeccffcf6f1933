import asyncio
import sys

from pydantic_ai import Agent, RunContext

from .driving import scripted

clerk = Agent(scripted(), name="clerk")
boss = Agent(scripted(("quick", {}), ("consult", {})), name="boss", model_settings={"request_timeout": 0.5})


@boss.tool_plain(timeout=0.5, sequential=True)
async def quick():
    return "in time"


@boss.tool(timeout=600)
async def consult(ctx: RunContext):
    return (await clerk.run("help", usage=ctx.usage)).output


async def tick():
    for _ in range(2):
        await asyncio.to_thread(sys.stdin.readline)
        await asyncio.sleep(0.6)
        print("longer than the timeout")


async def main():
    print((await asyncio.gather(boss.run("hi"), tick()))[0].output)
    print((await clerk.run("done", timeout=600)).output)


asyncio.run(main())
