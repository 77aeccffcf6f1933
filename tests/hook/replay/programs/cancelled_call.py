import asyncio
import decimal
import threading

import agent_hook

state, begun, cancelled = {"log": [], "tripped": 0}, threading.Event(), threading.Event()


def straggle():
    begun.set()
    cancelled.wait()
    state["late"] = decimal.Decimal(2)


@agent_hook.tool
async def pay():
    print("REAL")
    state["log"].append(decimal.Decimal(1))
    await asyncio.to_thread(straggle)


@agent_hook.model
async def judge():
    await asyncio.to_thread(begun.wait)


async def work():
    await asyncio.sleep(0.1)
    await pay()


async def main():
    async with agent_hook.run("r", state=state):
        paying = asyncio.create_task(work())
        await judge()
        paying.cancel()
        await asyncio.wait([paying])
        print(state)
        cancelled.set()
        state["tripped"] += 1
        await asyncio.get_running_loop().shutdown_default_executor()
    print(state)


asyncio.run(main())
