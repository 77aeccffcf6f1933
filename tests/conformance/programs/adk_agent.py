import asyncio
import os
import sys

import shop
from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.models.google_llm import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types


async def collect(mode):
    return [event async for event in runner.run_async(**request, run_config=RunConfig(streaming_mode=mode))]


model = Gemini(model="gemini-2.5-flash", base_url=os.environ["GOOGLE_GEMINI_BASE_URL"])
runner = InMemoryRunner(Agent(name="support", model=model, instruction=shop.INSTRUCTIONS, tools=[shop.refund]))
session = asyncio.run(runner.session_service.create_session(app_name=runner.app_name, user_id="ann"))
question = types.Content(role="user", parts=[types.Part(text="Help.")])
request = {"user_id": "ann", "session_id": session.id, "new_message": question}
match sys.argv[1]:
    case "sync":
        events = list(runner.run(**request))
    case "async":
        events = asyncio.run(collect(StreamingMode.NONE))
    case "streamed":
        events = asyncio.run(collect(StreamingMode.SSE))
print("ANSWER", events[-1].content.parts[0].text)
