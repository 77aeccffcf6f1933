"""An idle run keeps none of the program's objects alive, and a late `send` works while it has all that it needs."""

import pytest

from agent_hook.errors import Refused
from tests.hook.adapters.langgraph_programs import BASICS, finished, needs_langgraph

pytestmark = needs_langgraph

REQUESTS = """
import agent_hook, gc, weakref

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
    builder.add_node("ask", {
        "node": lambda _: db and interrupt("ok?"),
        "tool": lambda _: pay.invoke({}),
        "subgraph": chain(State, ("inner", lambda _: db and interrupt("ok?"))),
        "router": lambda _: {},
    }[asker]).add_conditional_edges("ask", lambda _: interrupt("where?"))
    graph = builder.compile(checkpointer=InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True)))
    call = {"log": list(range(50)), "db": given["input"]}, {"configurable": {"thread_id": "t", "db": given["config"]}}
    context = {"db": given["context"]}
    asyncio.run(graph.ainvoke(*call, context=context)) if is_async else graph.invoke(*call, context=context)
    return {f"{asker} {name}": weakref.ref(each) for name, each in (given | {"graph": graph}).items()}

from langgraph.channels import UntrackedValue
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

made = [request(asker, is_async) for asker in ("node", "tool", "subgraph", "router") for is_async in (False, True)]
gc.collect()
out([name for each in made for name, reference in each.items() if reference()])
"""


def test_interrupted_runs_let_go_of_what_their_calls_were_given(lab):
    program, client = lab.record([BASICS, REQUESTS])
    assert finished(program) == ["[]"] and len(client.history.runs) == 8


LATE = """
import dataclasses, gc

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
"""


def test_a_late_send_needs_the_objects_in_its_context_to_live(lab):
    program = lab.launch([BASICS, LATE])
    client = lab.attach(program)
    program.printed("waiting\n")
    client.until(lambda: len(client.source.status.holds) == 2)
    kept, freed = (hold.id for hold in client.source.status.holds)
    with pytest.raises(Refused, match=r"let go of options.context.db \(Connection\)"):
        client.do(f"select {freed}", "send resume no")
    client.do(f"select {kept}", "send resume yes")
    program.printed("resumed yes")
    program.type()
    assert finished(program) == ["waiting", "resumed yes ann true"]
