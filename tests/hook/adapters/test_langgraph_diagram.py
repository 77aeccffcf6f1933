"""What a graph's diagram says of nodes whose targets code chooses."""

from tests.hook.adapters.langgraph_programs import BASICS, needs_langgraph

pytestmark = needs_langgraph

JUMPS = """
import agent_hook

def jump(target):
    return Command(goto=target)

def declared(state) -> Command[Literal["helped"]]:
    return Command(goto="helped")

nothing = lambda state: None
builder = StateGraph(Log).add_node(declared).add_node("helped", lambda state: jump("sub"))
builder.add_node("sub", chain(Log, ("leave", lambda state: Command(graph=Command.PARENT, goto="untyped"))))
for name in ("untyped", "fan", "worker", "never"):
    builder.add_node(name, nothing)
builder.add_edge(START, "declared").add_conditional_edges("untyped", lambda state: "fan")
builder.add_conditional_edges("fan", lambda state: [Send("worker", {})], ["worker"])
builder.compile().invoke({})

builder = StateGraph(Log).add_node("only", nothing).add_node("forgotten", nothing)
builder.add_edge(START, "only").compile(name="static").invoke({})
"""


def test_nodes_that_route_by_code_are_dynamic_and_lint_names_only_a_real_fault(lab):
    _, client = lab.record([BASICS, JUMPS])
    nodes = client.history.runs[0].trail.chart.nodes.values()
    assert {node.id for node in nodes if node.dynamic} == {"helped", "sub", "sub.leave", "untyped", "fan"}
    assert {node.id for node in nodes if node.final} == {"worker", "never"}
    found = lab.agdbg("lint", client.source.file, code=1).stdout
    assert found.count("unreachable-state") == 1 and "forgotten" in found and "dead-end" not in found, found
