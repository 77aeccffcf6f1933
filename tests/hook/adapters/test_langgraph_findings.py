from tests.hook.adapters.langgraph_programs import BASICS, piece

GRAPH = """
    import operator
    import agent_hook
    from typing import Annotated, TypedDict
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command

    class State(TypedDict, total=False):
        messages: Annotated[list, operator.add]
        documents: list

    class Inner(State, total=False):
        scratch: str

    inner = StateGraph(Inner).add_node("think", lambda _: {"scratch": "x"}).add_edge(START, "think").compile()
    steps = [("search", lambda _: {"docs": []}), ("jump", lambda _: Command(update={"zzz": 1})), ("plan", inner)]
    graph = StateGraph(State).add_sequence(steps).add_edge(START, "search").compile()
    graph.invoke({"messages": [{"role": "user", "content": "Write a note."}]})
"""


def test_dropped_keys_and_a_subgraph_that_repeats_the_messages(lab):
    _, client = lab.record(GRAPH)
    assert [finding.message for finding in client.history.findings.values()] == [
        "step search returned docs, which the state does not have; did you mean documents?",
        "step jump returned zzz, which the state does not have (it has: messages, documents)",
        "step plan added a message that state.messages already held, from user: Write a note.",
    ]


def test_parallel_work_is_judged_apart_and_a_subgraph_fails_as_a_nested_run_does(lab):
    _, client = lab.record([BASICS, "import agent_hook", piece("parallel_work")])
    found = {run.name: [(each.code, each.severity) for each in run.findings] for run in client.history.runs}
    assert found == {
        "side_by_side": [],
        "in_turn": [("loop", "warning")],
        "one_is_stuck": [("oscillation", "warning")],
        "caught": [("failed-run", "warning")],
        "passed_on": [("failed-run", "error")],
        "tried_again": [("failed-run", "note")],
        "out_of_steps": [("budget-exhausted", "error")],
        "merged": [],
    }
    assert "subgraph inner ended in OSError, raised by step caught.broken" in client.history.runs[3].findings[0].message
    a, b = (step.seq for step in sorted(client.history.runs[-1].steps, key=lambda step: step.name)[:2])
    assert sorted(client.data("blame state.log")[-1]["calls"]) == sorted([a, b])
    assert " and " in client.do("blame state.log") and "cannot tell" in client.do("blame state.log[0]")
    assert [each["writer"] for each in client.data("blame state.amount")] == ["c"]
