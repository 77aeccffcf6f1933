import asyncio

import openai
from agents import Agent, Runner, function_tool


@function_tool
def refund(amount: int) -> str:
    print("RAN refund")
    if amount > 500:
        raise ValueError("over the limit")
    return f"paid {amount}"


@function_tool(needs_approval=True)
def close(account: str) -> str:
    print("RAN close")
    return f"closed {account}"


async def main():
    agent = Agent(name="Support", model="small", tools=[refund, close])
    print((await Runner.run(agent, "Help.")).final_output)
    events = Runner.run_streamed(agent, "Help.").stream_events()
    raw = [event.data async for event in events if event.type == "raw_response_event"]
    print([event.delta for event in raw if event.type == "response.output_text.delta"])
    try:
        await Runner.run(agent, "Help.")
    except openai.BadRequestError as error:
        print(type(error).__name__, error.status_code)
    print((await Runner.run(agent, "Help.")).final_output)


asyncio.run(main())
