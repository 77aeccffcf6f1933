"""What a graph's diagram says of nodes whose targets code chooses."""

from tests.hook.adapters.langgraph_programs import BASICS, needs_langgraph, piece

pytestmark = needs_langgraph

JUMPS = piece("jumps")


def test_nodes_that_route_by_code_are_dynamic_and_lint_names_only_a_real_fault(lab):
    _, client = lab.record([BASICS, JUMPS])
    nodes = client.history.runs[0].trail.chart.nodes.values()
    assert {node.id for node in nodes if node.dynamic} == {"helped", "sub", "sub.leave", "untyped", "fan"}
    assert {node.id for node in nodes if node.final} == {"worker", "never"}
    found = lab.agdbg("lint", client.source.file, code=1).stdout
    assert found.count("unreachable-state") == 1 and "forgotten" in found and "dead-end" not in found, found
