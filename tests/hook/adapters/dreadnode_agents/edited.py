import asyncio

from .fakes import make, report


async def main():
    both = [("refund", '{"amount": 900}'), ("lookup", '{"order": "A"}')]
    agent = make("tools", both, [("refund", "{oops")], [("lookup", '{"order": "B"}')], "done")
    report(await agent.run("go"))

    agent = make("models", [("refund", '{"amount": 900}')], "first", "second", "later")
    async with agent.stream("go") as stream:
        async for _ in stream:
            pass
    report(await agent.run("again", reset=False))

    report(
        await make(
            "stalls", "hm", [("lookup", '{"order": "C"}')], max_steps=2, stop_conditions=[lambda steps: False]
        ).run("go")
    )


asyncio.run(main())
