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
