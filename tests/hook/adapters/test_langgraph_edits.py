"""Holds in a LangGraph program, and what the program really does after an edit."""

import json
import os
import signal

from tests.hook.adapters.langgraph_programs import (
    AGENT,
    BASICS,
    RUN,
    both_ways,
    finished,
    lines,
    needs_langgraph,
    piece,
)

pytestmark = needs_langgraph


ROUTED = piece("routed")


@both_ways
def test_edits_of_state_and_results_are_saved_and_routing_follows(lab, way):
    program, client = lab.debug([BASICS, RUN[way], ROUTED], "state price")
    assert "def price" in client.debugger.hold.source_line
    assert "set state" in client.refusal("set args.tier 1")
    assert "teir" in client.refusal('set state.teir "gold"')
    assert "integer" in client.refusal("set state.amount [1]")
    client.do('set state.tier "gold"', 'set state.log ["replaced"]')

    assert client.at("continue") == "before step price"
    assert client.at("finish") == "after step price"
    assert "set result.amount" in client.refusal("set state.amount 5")
    assert "no key amuont" in client.refusal("set result.amuont 5")
    client.do("set result.amount 5")

    assert client.at("continue") == "before step price"
    assert "a node returns an update" in client.refusal("return 5")
    assert "no node nowhere" in client.refusal('return {"goto": "nowhere"}')
    assert client.at('return {"amount": 1}') == "before step price"
    client.do('return {"goto": "vip", "update": {"amount": 2}}')

    finished(program)
    assert list(map(json.loads, lines(program, "price saw"))) == [
        {"log": ["replaced"], "tier": "gold"},
        {"log": ["start"], "tier": "plain"},
    ]
    assert list(map(json.loads, lines(program, "saved"))) == [
        {"log": ["replaced", "priced", "vip"], "amount": 900, "tier": "gold"},
        {"log": ["start", "priced", "small"], "amount": 5, "tier": "plain"},
        {"log": ["start", "small"], "amount": 1, "tier": "plain"},
        {"log": ["start", "small", "vip"], "amount": 2, "tier": "plain"},
    ]


KEPT = piece("kept_edits")


def test_a_state_edit_outlives_an_interrupt_and_reaches_its_own_subgraph(lab):
    program, client = lab.debug([BASICS, KEPT], "state ask if state.amount == 900", "state work if state.item == 'b'")
    assert "greater than 0" in client.refusal("set state.amount -1")
    for _ in range(2):
        assert client.at() == "before step ask"
        client.do("set state.amount 7", "set state.amount 5", 'set state.notes ["mine"]', "continue")
        client.until(lambda: any(hold.kind == "hold" for hold in client.source.status.holds))
    assert client.at() == "before step sub.work"
    client.until(lambda: any(each.name == "sub" and each.status == "ok" for each in client.history.entries))
    assert client.do("print state.item") == '"b"'
    client.do("set state.private 2", "set state.amount 3", "continue")
    finished(program)
    assert lines(program, "waiting") == ['{"amount": 5, "notes": ["mine"]}'] * 2
    assert lines(program, "done") == ['{"amount": 5, "notes": ["mine", "yes 5"]}'] * 2
    assert sorted(lines(program, "worked")) == ['{"item": "a", "private": 1}', '{"item": "b", "private": 2}']
    assert lines(program, "outer") == ["3"]


CONVERSATIONS = """
graph = agent("1", checkpointer=InMemorySaver())
for name in "abcd":
    run(graph, ASK, thread(name))
    out("said", [each.text for each in graph.get_state(thread(name)).values["messages"]])
"""


@both_ways
def test_models_and_tools_can_be_edited_skipped_and_spoken_to(lab, way):
    program, client = lab.debug([BASICS, AGENT, RUN[way], CONVERSATIONS], "model if model_calls == 1")
    client.do('set args.messages[0].content "edited"')
    assert client.at("finish") == "after model scripted"
    client.do("set result.tool_calls[0].args.amount 90", "break tool refund")
    assert client.at("continue") == "before tool refund"
    assert "amout" in client.refusal("set args.amout 9")
    assert "integer" in client.refusal('set args.amount "nine"')
    assert "Pays an amount back." in client.do("tools")
    assert client.data('call refund {"order": "by hand", "amount": 1}') == {"result": {"paid": 1}}
    client.do('set args.order "2"', "say be brief")
    assert client.at("finish") == "after tool refund"
    client.do("set result.paid 0")

    assert client.at("continue") == "before model scripted"
    assert "a reply is" in client.refusal('return {"tool_calls": [{"nmae": "refund"}]}')
    assert client.at('return {"tool_calls": [{"name": "refund", "args": {"order": "3", "amount": 3}}]}').endswith(
        "refund"
    )
    assert client.at('return "skipped"') == "before model scripted"
    client.do('set state.messages[0].content "rewritten"', "say too late")
    assert client.at('return "No."') == "before model scripted"
    assert client.at("continue") == "before tool refund"
    assert client.at("finish") == "after tool refund"
    assert client.at("set args.amount 4", "retry") == "after tool refund"
    client.do("detach")

    finished(program)
    assert lines(program, "refunded") == ["by hand 1", "2 90", "1 900", "1 4"]
    assert list(map(json.loads, lines(program, "said"))) == [
        ["help", "heard: edited", '{"paid": 0}', "be brief", 'heard: help; {"paid": 0}; be brief'],
        ["help", "", "skipped", "heard: help; skipped"],
        ["rewritten", "No."],
        ["help", "heard: help", '{"paid": 4}', 'heard: help; {"paid": 4}'],
    ]
    client.until(lambda: client.history.exited)
    assert [each.entry.name for each in client.calls("fault")] == [
        "no model call followed, so the model never saw: say too late"
    ]


STREAMS_AND_TASKS = piece("streams_and_tasks")


def test_streamed_replies_functional_tasks_errors_and_abort(lab):
    breaks = "model", "state divide if args.by == 2", "error", "state last"
    program, client = lab.debug([BASICS, AGENT, STREAMS_AND_TASKS], *breaks)
    assert client.at('return "forged"') == "before model scripted"
    assert client.at("finish") == "after model scripted"
    assert "has been streamed" in client.debugger.hold.warning
    assert client.at('set result.content "edited"', "continue") == "before step divide"
    assert "no state of its own" in client.refusal("set state.x 1")
    assert client.at("set args.by 4", "continue") == "error step divide"
    assert client.at("return 0") == "before step last"
    client.do("abort")
    assert finished(program) == [
        'chunks ["forged"]', "streamed heard: ", "kept edited", "result [2.0, 0]", "ended by Aborted",
    ]  # fmt: skip


TIMED = piece("timed")


def test_a_hold_stops_the_clock_of_a_node_timeout_and_leaves_the_loop_free(lab):
    program, client = lab.debug([BASICS, TIMED], "tool refund")
    assert [hold.warning for hold in client.holds(2)] == [None, None]
    program.type()
    program.printed("stalled NodeTimeoutError idle")  # Twice the timeout has passed.
    client.holds(2)
    assert client.at("continue all") == "before tool refund"
    assert "step_timeout" in client.debugger.hold.warning
    client.do("continue")
    assert finished(program) == ["stalled NodeTimeoutError run", "stalled NodeTimeoutError idle", *["refunded 1 1"] * 3]
    assert client.outline().count("  step timed error") == 2


def test_ctrl_c_ends_a_program_that_is_held_on_langgraphs_threads(lab):
    source = """
    try:
        agent("1", "2").invoke(ASK)
    except KeyboardInterrupt:
        out("interrupted")
    agent("3").invoke(ASK)
    """
    program, client = lab.debug([BASICS, AGENT, source], "tool")
    client.holds(2)
    os.kill(client.history.header.pid, signal.SIGINT)
    program.printed("interrupted")
    client.until(lambda: [hold.values["args"]["order"] for hold in client.source.status.holds] == ["3"])
    os.kill(client.history.header.pid, signal.SIGINT)
    program.printed("KeyboardInterrupt")
    client.until(lambda: client.history.exited)
    assert lines(program) == ["interrupted"]


DELEGATING = """
@tool
def consult(topic: str) -> str:
    '''Asks a colleague.'''
    return chain(Log, ("ask", lambda state: {"log": [interrupt(topic)]}), name="colleague").invoke({})["log"][0]

boss = create_agent(Scripted(wants=[("consult", {"topic": "refund?"})]), [consult])
graph = chain(MessagesState, ("first", lambda state: None), ("boss", boss), ("last", lambda state: None))
out(run(graph, ASK)["messages"][-1].text)
"""


@both_ways
def test_stepping_goes_through_subgraphs_and_into_a_graph_that_a_tool_runs(lab, way):
    program, client = lab.debug([BASICS, AGENT, RUN[way], DELEGATING])
    client.do("break interrupt")
    assert [client.at(word) for word in ("next", "step", "step", "step", "step", "step")] == [
        "before step boss",
        "before step boss.model",
        "before model scripted",
        "before step boss.tools",
        "before tool consult",
        "before step ask",
    ]
    assert client.data("print state") == {"log": []}
    assert client.at("break state boss after", "continue") == "at event ask"
    assert client.at("send resume yes") == "after step boss"
    assert client.at("next") == "before step last"
    client.do("continue")
    assert finished(program) == ["heard: help; yes"]
    assert [run.entry.name for run in client.history.runs] == ["LangGraph", "colleague"]


EASILY_LOST = piece("easily_lost")


@both_ways
def test_a_state_edit_outlasts_a_quiet_node_and_a_subgraph_or_says_what_replaced_it(lab, way):
    program, client = lab.debug([BASICS, RUN[way], EASILY_LOST], "state quiet", "tool", "state asking", "model")
    assert client.at('set state.tier "gold"', "continue") == "before tool refund"
    assert "whole has already read the state" in client.do('set state.tier "gold"')
    assert client.at("continue") == "before step inner.asking"
    assert "whole returned its own tier" in client.calls("fault")[0].entry.name
    kept, _, added = client.data("print state.messages")
    assert client.at(f"set state.messages {json.dumps([kept, added])}", "continue") == "before model scripted"
    assert "stays as it is" in client.do('set state.tier "gold"')
    client.do("continue")
    tiers = '{"tier": "gold"}', "refunded 1 1", '{"tier": "own"}'
    assert finished(program) == [*tiers, '["keep", "added", "heard: keep"] gold']


def test_an_edit_leaves_a_running_nodes_own_work_and_a_senders_own_key_alone(lab):
    source = """
    class Desk(MessagesState):
        amount: int

    def talk(state):
        state["messages"].append(Scripted().invoke(state["messages"]))
        return state

    class Work(TypedDict):
        amount: int

    worker = StateGraph(Work, output_schema=MessagesState).add_node("work", lambda _: {}).add_edge(START, "work")
    builder = StateGraph(Desk).add_node(talk).add_node("worker", worker.compile()).add_edge(START, "talk")
    builder.add_conditional_edges("talk", lambda _: [Send("worker", {"amount": 0})])
    result = builder.compile().invoke({**ASK, "amount": 0})
    out([each.text for each in result["messages"]], result["amount"])
    """
    program, client = lab.debug([BASICS, source], "model", "state work")
    assert client.at("say be brief", "continue") == "before step worker.work"
    client.do("set state.amount 3", "continue")
    assert finished(program) == ['["help", "be brief", "heard: help; be brief"] 0']


PASSING_IT_ON = piece("passing_it_on")


def test_a_running_nodes_update_wins_over_an_edit_with_a_warning_and_no_reducer_is_probed(lab):
    source = [BASICS, PASSING_IT_ON]
    program, client = lab.debug(source, "model")
    assert "what it returns wins over this edit" in client.do("set state.tier gold")
    client.do("set state.limit 9", "set state.turns 5", "continue")
    assert finished(program) == ["reduced 0 1", "reduced 5 2", '{"tier": "plain", "limit": 9, "turns": 7}']
    assert lab.verify(source, client).stdout == program.stdout
    [note] = client.calls("fault")
    assert "talk returned its own tier, which replaces the edit" in note.entry.name
