import asyncio
import sys

import shop
from agents import Agent, Runner, function_tool

refund = function_tool(shop.refund)


async def stream():
    events = Runner.run_streamed(agent, "Help.").stream_events()
    raw = [event.data async for event in events if event.type == "raw_response_event"]
    return "".join(event.delta for event in raw if event.type == "response.output_text.delta")


agent = Agent(name="support", model="small", instructions=shop.INSTRUCTIONS, tools=[refund])
match sys.argv[1]:
    case "sync":
        print("ANSWER", Runner.run_sync(agent, "Help.").final_output)
    case "async":
        print("ANSWER", asyncio.run(Runner.run(agent, "Help.")).final_output)
    case "streamed":
        print("ANSWER", asyncio.run(stream()))
