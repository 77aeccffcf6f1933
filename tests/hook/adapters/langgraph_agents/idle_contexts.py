import dataclasses
import gc
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from tests.hook.adapters.langgraph_agents.basics import Log, chain, out, thread


class Connection:
    pass


@dataclasses.dataclass
class Context:
    user: str
    db: Any


def ask(state, runtime):
    out("resumed", interrupt(runtime.context.user), runtime.context.user, runtime.context.db is shared)


shared, graph = Connection(), chain(Log, ask, checkpointer=InMemorySaver())
graph.invoke({}, thread("kept"), context=Context("ann", shared))
graph.invoke({}, thread("freed"), context=Context("bob", Connection()))
gc.collect()
out("waiting")
input()
