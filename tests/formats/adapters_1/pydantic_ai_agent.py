import asyncio

from pydantic_ai import Agent, DeferredToolRequests, ModelHTTPError, ModelRetry

agent = Agent("openai-chat:small", name="support", output_type=[str, DeferredToolRequests])


@agent.tool_plain
def refund(amount: int) -> str:
    print("RAN refund")
    if amount > 500:
        raise ModelRetry("over the limit")
    return f"paid {amount}"


@agent.tool_plain(requires_approval=True)
def close(account: str) -> str:
    print("RAN close")
    return f"closed {account}"


async def main():
    print((await agent.run("Help.")).output)
    async with agent.run_stream("Help.") as result:
        print([text async for text in result.stream_text(delta=True, debounce_by=None)])
    try:
        await agent.run("Help.")
    except ModelHTTPError as error:
        print(type(error).__name__, error.status_code)
    print((await agent.run("Help.")).output)


asyncio.run(main())
