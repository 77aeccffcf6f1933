import asyncio

import agent_hook

state = {"text": "", "n": 0, "calls": 0, "orders": {}, "seen": set()}
seen = state["seen"]


@agent_hook.model
def talk():
    state["calls"] += 1
    yield from "abc"


@agent_hook.tool
async def pay(order):
    print("REAL")
    await counted.wait()
    state["orders"][order] = "paid"
    seen.add(order)


async def main():
    async with agent_hook.run("r", state=state):
        for chunk in talk():
            state["text"] += chunk
        next(talk())
        paying = asyncio.create_task(pay(8812))
        await asyncio.sleep(0)
        state["n"] += 1
        counted.set()
        await paying


counted = asyncio.Event()
asyncio.run(main())
print(state, seen)
