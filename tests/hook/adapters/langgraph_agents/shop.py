"""An agent on a real provider's client."""

# ruff: noqa: F401 (the short programs inside the tests use these imports)
import dataclasses
import warnings

import httpx
import openai
import pydantic
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.types import RetryPolicy

from tests.hook.adapters.langgraph_agents.basics import out

warnings.simplefilter("ignore")
model = ChatOpenAI(model="gpt-test", max_retries=0, stream_usage=True)
PROMPT = "Be brief."


@tool
def pay(amount: int) -> dict:
    """Pays."""
    out("REAL pay", amount)
    return {"paid": amount}


def shop(*tools, **options):
    return create_agent(model, [pay, *tools], system_prompt=PROMPT, **options)


def ask(text):
    return {"messages": [{"role": "user", "content": text}]}


def shown(message):
    """All of it, but for an id that LangGraph makes up."""
    return f"{type(message).__name__} {message.model_dump(exclude={'id'})!r}"


def show(result):
    for message in result["messages"]:
        out(shown(message))
