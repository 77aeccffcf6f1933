"""One agent for each framework, made by a function so that only that framework is imported."""

import os
import sys
from dataclasses import dataclass


def refund(amount: int) -> str:
    """Pays money back."""
    print("RAN", amount)
    return f"paid={amount}"


@dataclass
class Customer:
    name: str


def langchain():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    asking = [HumanInTheLoopMiddleware({"refund": True})] if "ask" in sys.argv else []
    return create_agent("openai:small", [refund], middleware=asking, context_schema=Customer if asking else None)


def pydantic_ai():
    from pydantic_ai import Agent

    return Agent("openai-chat:small", name="support", tools=[refund])


def openai_agents():
    from agents import Agent, function_tool

    return Agent(name="support", model="small", tools=[function_tool(refund, needs_approval="ask" in sys.argv)])


def dreadnode():
    from dreadnode.agents import Agent
    from dreadnode.agents.tools import tool
    from dreadnode.generators.generator import get_generator

    model = get_generator("openai/gpt-4o")
    model.api_key = os.environ["OPENAI_API_KEY"]
    return Agent(name="support", model=model, instructions="Help.", tools=[tool(refund)])


def adk():
    from google.adk.agents import Agent
    from google.adk.models.google_llm import Gemini

    model = Gemini(model="gemini-2.5-flash", base_url=os.environ["GOOGLE_GEMINI_BASE_URL"])
    return Agent(name="support", model=model, tools=[refund])


def strands():
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    return Agent(name="support", model=OpenAIModel(model_id="gpt-4o"), tools=[tool(refund)], callback_handler=None)


def swarm():
    from strands.multiagent import Swarm

    return Swarm([strands()])


def crewai():
    from crewai import LLM, Agent
    from crewai.tools import tool

    return Agent(role="clerk", goal="Help", backstory="Kind.", llm=LLM(model="openai/gpt-4o"), tools=[tool(refund)])


def crew():
    from crewai import Crew, Task

    clerk = crewai()
    return Crew(agents=[clerk], tasks=[Task(description="Do this: {wish}", expected_output="Text.", agent=clerk)])


def flow():
    from crewai.flow.flow import Flow, start
    from pydantic import BaseModel

    class Wish(BaseModel):
        wish: str = ""

    class Desk(Flow[Wish]):
        @start()
        def serve(self):
            return crewai().kickoff(self.state.wish).raw

    return Desk(suppress_flow_events=True)
