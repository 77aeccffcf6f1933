"""What every program starts with."""

# ruff: noqa: F401 (the short programs inside the tests use these imports)
import asyncio
import json
import operator
import sys
import threading
import time
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import Field


def out(*values):
    sys.stdout.write(" ".join(each if isinstance(each, str) else json.dumps(each) for each in values) + "\n")


def thread(name):
    return {"configurable": {"thread_id": name}}


def chain(schema, *nodes, **options):
    builder = StateGraph(schema).add_sequence(nodes)
    builder.add_edge(START, next(iter(builder.nodes)))
    return builder.compile(**options)


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    amount: int


class Scripted(BaseChatModel):
    """Asks for its tools until it has seen a result, and then repeats what it was told."""

    wants: list = Field(default_factory=list)
    model_name: str = "scripted"
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **options):
        wants = [] if any(each.type == "tool" for each in messages) else self.wants
        heard = "; ".join(each.text for each in messages if each.type != "ai")
        yield ChatGenerationChunk(message=AIMessageChunk("heard: ", id=f"reply-{len(messages)}"))
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                heard,
                tool_calls=[{"id": f"call-{at}", "name": name, "args": args} for at, (name, args) in enumerate(wants)],
                usage_metadata={"input_tokens": 11, "output_tokens": 7, "total_tokens": 18},
            )
        )


@tool
def refund(order: str, amount: int) -> dict:
    """Pays an amount back."""
    out("refunded", order, amount)
    return {"paid": amount}


ASK = {"messages": [{"role": "user", "content": "help", "id": "ask"}]}


def run(graph, *given):
    """`RUN["async"]` replaces it."""
    return graph.invoke(*given)
