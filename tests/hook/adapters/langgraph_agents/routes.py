from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send

from tests.hook.adapters.langgraph_agents.basics import Log, chain, thread


def visit(name):
    return name, lambda state: {"log": [name]}


def jump(state):
    return Command(goto="left")


inner = chain(Log, visit("left"), visit("deep"))
hidden = {"inner": chain(Log, visit("found"))}
builder = StateGraph(Log)
for node in [visit("route"), ("sub", inner), ("jump", jump), *map(visit, ["left", "right", "join", "each", "unused"])]:
    builder.add_node(*node)
builder.add_node("late", lambda state: hidden["inner"].invoke({"log": []}))
builder.add_edge(START, "route").add_conditional_edges("route", lambda state: "sub")
builder.add_edge("sub", "jump").add_edge("sub", "right").add_edge(["left", "right"], "join")
builder.add_conditional_edges("join", lambda state: [Send("each", {"item": item}) for item in "ab"])
builder.add_conditional_edges("each", lambda state: "more", {"more": "late", "done": END})
builder.compile(name="routes").invoke({"log": []}, thread("t-7"))


@task
def double(number):
    return 2 * number


@entrypoint()
def workflow(numbers):
    return [each.result() for each in map(double, numbers)]


workflow.invoke([1, 2])
