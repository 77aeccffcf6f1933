import asyncio

from agents import Agent, Runner
from shop import ask, attempt, refund, script


def billing():
    return Agent(name="Billing", tools=[refund], model=script([ask("refund", order="A")]))


async def main():
    result = Runner.run_streamed(billing(), "hello")
    await asyncio.to_thread(input)
    result.cancel()
    async for _ in result.stream_events():
        pass


asyncio.run(main())
attempt("sync", billing())
