from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from tests.hook.adapters.langgraph_agents.basics import out, thread
from tests.hook.adapters.langgraph_agents.shop import pay


@tool
def confirm(what: str) -> str:
    "Asks."
    answer = interrupt(what)
    out("REAL confirm")
    return f"{what}: {answer}"


def review(state):
    return {"log": [interrupt("fine?"), pay.invoke({"amount": 3})]}


def to_the_end(graph, given, name, answer):
    result = graph.invoke(given, thread(name)) or {}
    while "__interrupt__" in result or graph.get_state(thread(name)).next:
        asked = result.get("__interrupt__", [])
        out("the program was asked", repr([each.value for each in asked]))
        result = graph.invoke(Command(resume={each.id: answer for each in asked}) if asked else None, thread(name))
    out(result.get("log") or [each.text for each in result["messages"]])


saved = {"checkpointer": InMemorySaver()}
