"""Replaying a program that has a state machine."""

import pytest

from tests.hook.adapters.machine_programs import MAIN_KINDS, needs_libraries, program, resting

pytestmark = needs_libraries


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_a_replay_repeats_what_was_sent(lab, kind):
    source = program(kind, "moved_by_both")
    agent = lab.start(source, "wait", env={"AGDBG": "1"})
    client = lab.attach(agent)
    client.holds(2)
    client.do("send submit 1")
    client.until(lambda: sum(entry.kind == "step" for entry in client.history.entries) == 3)
    # The machine also rests in review before the program's own two events, and the status follows the events.
    client.until(lambda: client.history.open_holds.keys() == {each.id for each in client.source.status.holds})
    client.until(lambda: any(each.name == "review" for each, _ in client.history.open_holds.values()))
    client.do(f"select {resting(client, 'review').id}")
    client.refusal("send approve")
    client.do("set state.amount 5", "send approve")
    agent.type()
    assert agent.finish() == "charged 5\ndone receipt 5 2\n"
    assert lab.verify(source, client).stdout == "done receipt 5 2\n"


def test_a_changed_machine_diverges_and_one_inside_a_tool_does_not(lab):
    source = program("Machine", "inside_tools")
    _, client = lab.record(source)
    assert lab.verify(source, client).stdout == "receipt 5\n"
    changed = lab.verify(source.replace('"review", "paid", cond', '"review", "done", cond'), client, code=1)
    assert "the graph of Order has changed" in changed.stderr
