from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.hook.adapters.langgraph_agents.basics import ASK, Log, chain, out, run, thread
from tests.hook.adapters.langgraph_agents.nested import early, nested, paying

graph = nested(checkpointer=InMemorySaver())
got = run(graph, {"log": []}, thread("t"))["__interrupt__"]
out("got", sorted(each.value for each in got))
input()
out(
    "result",
    run(
        graph,
        Command(resume={each.id: {"amount": 2} if each.value == "limit?" else "King" for each in got}),
        thread("t"),
    ),
)

got = run(paying, ASK, thread("t"))["__interrupt__"]
out("got", [each.value for each in got])
run(paying, Command(resume="program"), thread("t"))

graph = chain(Log, early, ("last", lambda state: None), interrupt_before=["last"], checkpointer=InMemorySaver())
for chunk in graph.stream({"log": []}, thread("t")):
    out("chunk", chunk)
run(graph, None, thread("t"))
