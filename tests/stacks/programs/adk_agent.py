"""Modes: plain, state, confirm, timeout, team, local, stored."""

import asyncio
import os
import sys

import shop
from google.adk.agents import Agent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.google_llm import Gemini
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import Workflow
from google.genai import types

MODE = sys.argv[1]


def refund(order: str, amount: float, tool_context: ToolContext) -> str:
    """Pays money back, and remembers it."""
    tool_context.state["refunded"] = amount
    return shop.refund(order, amount)


class Local(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        asks = types.Part.from_function_call(name="file_receipt", args={})
        part = asks if len(llm_request.contents) == 1 else types.Part(text="All done.")
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


async def file_receipt(tool_context: ToolContext) -> str:
    await tool_context.save_artifact("receipt.txt", types.Part(text="paid"))
    return "filed"


def build():
    if MODE == "local":
        return Agent(name="clerk", model=Local(model="local"), tools=[file_receipt])
    model = Gemini(model="gemini-2.5-flash", base_url=os.environ["MODEL_URL"])
    paying = {"state": refund, "confirm": FunctionTool(shop.refund, require_confirmation=True)}.get(MODE, shop.refund)
    clerk = Agent(name="clerk", model=model, instruction="Help.", tools=[shop.find_order, paying])
    if MODE == "timeout":
        clerk.timeout = 3
        return Workflow(name="desk", edges=[("START", clerk)])
    if MODE == "team":
        billing = Agent(name="billing", model=model, tools=[AgentTool(clerk)])
        return Agent(name="desk", model=model, sub_agents=[billing])
    return clerk


async def main():
    runner = InMemoryRunner(agent=build(), app_name="shop")
    if MODE == "stored":
        os.makedirs("stored", exist_ok=True)
        runner.session_service = SqliteSessionService("stored/sessions.db")
    session = await runner.session_service.create_session(app_name="shop", user_id="ann", state={"tier": "basic"})
    ask = types.Content(role="user", parts=[types.Part(text="Refund A7.")])
    async for event in runner.run_async(user_id="ann", session_id=session.id, new_message=ask):
        if event.is_final_response() and event.content:
            print(event.content.parts[0].text or [call.name for call in event.get_function_calls()])
    saved = await runner.session_service.get_session(app_name="shop", user_id="ann", session_id=session.id)
    print("state", sorted(saved.state.items()))


shop.damage_the_adapter()
asyncio.run(main())
