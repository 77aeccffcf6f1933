"""A travel desk built on LangGraph. Its model is scripted; everything else is real, and knows nothing of agdbg."""

import itertools
import json
import operator
import os
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, AnyMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

PACE = float(os.environ.get("AGDBG_DEMO_PACE", "1"))
BUDGET = 400
SYSTEM = SystemMessage("You are a company's travel desk. Book the offers you are given, then confirm in one line.")
REQUESTS = ["I need to be in Lisbon on Tuesday, for two nights.", "Three nights in Oslo for the conference, please."]
FLIGHTS = {"Lisbon": ("TP 533", 240), "Oslo": ("SK 1674", 310)}
HOTELS = {"Lisbon": ("Casa do Largo", 280), "Oslo": ("Hotel Bondeheimen", 465)}


class Offer(TypedDict):
    name: str
    price: int


class Search(TypedDict):
    city: str
    offers: Annotated[list[Offer], operator.add]
    total: int


class Trip(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    city: str
    offers: list[Offer]
    total: int
    status: str


class Approval(BaseModel):
    approved: bool = True


@tool
def book(city: str, total: int) -> dict[str, Any]:
    """Book the flight and the hotel, and charge the company's card."""
    time.sleep(0.6 * PACE)
    return {"booking": f"{city[:3].upper()}-2041", "charged": total}


class ScriptedModel(BaseChatModel):
    model_name: str = "scripted"
    streaming: bool = True

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages: list[BaseMessage], *args: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        time.sleep(0.5 * PACE)
        text, calls = self._script(messages)
        for word in text.split(" "):
            time.sleep(0.06 * PACE)
            yield ChatGenerationChunk(message=AIMessageChunk(content=word + " "))
        read, written = sum(len(each.text) for each in messages) // 4 + 60, len(text) // 4 + 20 * len(calls)
        usage: Any = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_calls=calls, usage_metadata=usage))

    def _script(self, messages: list[BaseMessage]) -> tuple[str, list[Any]]:
        receipt = next((each.text for each in messages if each.type == "tool"), None)
        if receipt is not None:
            return f"All set. The booking system says: {receipt}", []
        trip = json.loads(messages[1].text)
        call = {"id": "call_1", "name": "book", "args": {"city": trip["city"], "total": trip["total"]}}
        return "These offers fit, so I am booking them.", [call]


model = ScriptedModel(streaming=True).bind_tools([book])


def find_flight(search: Search) -> dict[str, Any]:
    time.sleep(1.0 * PACE)
    name, price = FLIGHTS[search["city"]]
    return {"offers": [Offer(name=name, price=price)]}


def find_hotel(search: Search) -> dict[str, Any]:
    time.sleep(1.5 * PACE)
    name, price = HOTELS[search["city"]]
    return {"offers": [Offer(name=name, price=price)]}


def add_up(search: Search) -> dict[str, Any]:
    time.sleep(0.4 * PACE)
    return {"total": sum(offer["price"] for offer in search["offers"])}


def read_request(trip: Trip) -> Trip:
    time.sleep(0.6 * PACE)
    return {"city": next((city for city in FLIGHTS if city in trip["messages"][-1].text), "Lisbon"), "status": "open"}


def check_budget(trip: Trip) -> Literal["over budget", "in budget"]:
    return "over budget" if trip["total"] > BUDGET else "in budget"


def ask_manager(trip: Trip) -> Command[Literal["agent", "__end__"]]:
    question = f"{trip['city']} costs ${trip['total']}, and the budget is ${BUDGET}. Book it?"
    if interrupt(question, response_schema=Approval).approved:
        return Command(goto="agent", update={"status": "approved"})
    return Command(goto="__end__", update={"status": "declined"})


def agent(trip: Trip) -> Trip:
    facts = SystemMessage(json.dumps({"city": trip["city"], "offers": trip["offers"], "total": trip["total"]}))
    return {"messages": [model.invoke([SYSTEM, facts, *trip["messages"]])]}


def build_search() -> Any:
    search: Any = StateGraph(Search)
    for node in (find_flight, find_hotel, add_up):
        search.add_node(node)
    search.add_edge(START, "find_flight")
    search.add_edge(START, "find_hotel")
    search.add_edge(["find_flight", "find_hotel"], "add_up")
    search.add_edge("add_up", END)
    return search.compile()


def build_desk() -> Any:
    desk: Any = StateGraph(Trip)
    desk.add_node(read_request)
    desk.add_node("search", build_search())
    desk.add_node(ask_manager)
    desk.add_node(agent)
    desk.add_node("tools", ToolNode([book]))
    desk.add_edge(START, "read_request")
    desk.add_edge("read_request", "search")
    desk.add_conditional_edges("search", check_budget, {"over budget": "ask_manager", "in budget": "agent"})
    desk.add_conditional_edges("agent", tools_condition)
    desk.add_edge("tools", "agent")
    return desk.compile(checkpointer=InMemorySaver(), name="travel desk")


def main() -> None:
    desk = build_desk()
    for number, request in enumerate(itertools.cycle(REQUESTS), 1):
        print(f"employee: {request}")
        config: RunnableConfig = {"configurable": {"thread_id": f"trip-{number}"}}
        trip = desk.invoke({"messages": [HumanMessage(request)]}, config)
        while "__interrupt__" in trip:
            answer = input(f"{trip['__interrupt__'][0].value} [y/n] ")
            trip = desk.invoke(Command(resume={"approved": answer.lower().startswith("y")}), config)
        print(f"desk: {trip['messages'][-1].text if trip['status'] != 'declined' else 'Your manager said no.'}")
        time.sleep(4 * PACE)


if __name__ == "__main__":
    main()
