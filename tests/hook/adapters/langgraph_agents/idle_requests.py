import asyncio
import gc
import weakref
from typing import Annotated, Any, TypedDict

from langchain_core.tools import tool
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import agent_hook  # noqa: F401 (`AGDBG=1` turns it on)
from tests.hook.adapters.langgraph_agents.basics import chain, out


class Connection:
    pass


def request(asker, is_async):
    given = {name: Connection() for name in ("context", "config", "closure", "input")}
    db = given["closure"]

    @tool
    def pay() -> str:
        "Asks."
        return db and interrupt("ok?")

    class State(TypedDict):
        log: list
        db: Annotated[Any, UntrackedValue]

    builder = StateGraph(State).add_edge(START, "ask")
    builder.add_node(
        "ask",
        {
            "node": lambda _: db and interrupt("ok?"),
            "tool": lambda _: pay.invoke({}),
            "subgraph": chain(State, ("inner", lambda _: db and interrupt("ok?"))),
            "router": lambda _: {},
        }[asker],
    ).add_conditional_edges("ask", lambda _: interrupt("where?"))
    graph = builder.compile(checkpointer=InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True)))
    call = {"log": list(range(50)), "db": given["input"]}, {"configurable": {"thread_id": "t", "db": given["config"]}}
    context = {"db": given["context"]}
    asyncio.run(graph.ainvoke(*call, context=context)) if is_async else graph.invoke(*call, context=context)
    return {f"{asker} {name}": weakref.ref(each) for name, each in (given | {"graph": graph}).items()}


made = [request(asker, is_async) for asker in ("node", "tool", "subgraph", "router") for is_async in (False, True)]
gc.collect()
out([name for each in made for name, reference in each.items() if reference()])
