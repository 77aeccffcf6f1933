"""One step changes the state and waits. Its sibling ends first, and so is the first to see the change."""

import asyncio

import agent_hook

state = {"total": 0}
written, left = asyncio.Event(), asyncio.Event()


@agent_hook.step
async def bystander():
    await written.wait()


@agent_hook.step
async def writer():
    state["total"] += 1
    written.set()
    await left.wait()


async def stand_by():
    await bystander()
    left.set()


async def main():
    await asyncio.gather(stand_by(), writer())
    await asyncio.create_task(writer())


with agent_hook.run("r", state=state):
    asyncio.run(main())
