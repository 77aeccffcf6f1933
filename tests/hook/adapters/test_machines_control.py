"""Holding a machine, and sending it events."""

import contextlib

import pytest

from agent_hook.errors import Refused
from agent_hook.protocol.events import End
from tests.harness import eventually
from tests.hook.adapters.machine_programs import (
    KINDS,
    MAIN_KINDS,
    agent_source,
    needs_libraries,
    program,
    recorded,
    refusals,
    resting,
)

pytestmark = needs_libraries


def start(lab, kind, scenario):
    agent = lab.start(program(kind, scenario), env={"AGDBG": "1"})
    return agent, lab.attach(agent)


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_holds_steps_and_edits(lab, kind):
    agent, client = lab.debug(program(kind, "to_the_end"), "state review", "state paid after")
    client.until(lambda: client.debugger.hold.kind == "hold")
    assert client.at() == "before step review"
    assert client.do("print state.state") == '"draft"'
    assert client.at("step") == "before step draft"
    assert client.at("step") == "before step review"
    assert "already taken" in client.refusal('set args.event "close"')
    assert "`send` it an event" in client.refusal('set state.state "paid"')
    assert "`raise` stops it" in client.refusal("return null")
    client.do("set args.amount 7")
    assert client.at("next") == "before step paid"
    assert client.at("step") == "before tool charge"
    assert client.at("continue") == "after step paid"
    assert client.do("print state.state") == '"paid"'
    client.do('set state.receipt "void"')
    assert client.at("step") == "before step done"
    client.do("continue")
    assert agent.finish().splitlines()[0] == "charged 7"
    assert agent.stdout.endswith(" done void\n")


@pytest.mark.parametrize("kind", KINDS)
def test_send_is_checked_and_never_meets_the_program(lab, kind):
    agent, client = start(lab, kind, "meets_a_send")
    first = resting(client, "draft")
    assert first.accepts == {
        "submit": {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
    }
    assert client.refusal("send approve") == "approve is not accepted in draft. Accepted: submit"
    assert "missing a required argument: 'amount'" in client.refusal("send submit")
    assert "submit.amount" in client.refusal('send submit {"amount": "lots"}')
    assert "at rest" in client.refusal("continue")
    assert resting(client, "draft").id == first.id
    assert client.do('send SUBMIT {"amount": 0}').endswith("now in review")
    assert "ZeroDivisionError" in client.refusal("send approve")
    client.do("set state.amount 500")
    assert client.refusal("send approve") == "approve was rejected by its guard: is_small"

    # The program triggers while an injected transition is in progress, and that one then fails.
    client.do('send stamp {"fails": true}')
    agent.printed("lingering")
    agent.type()
    agent.printed("triggering")
    (lab.folder / "go").touch()
    agent.printed("rejected:")
    assert agent.stdout.splitlines() == ["lingering", "triggering", "lingered", "rejected: True draft"]

    # The other way round, there is nothing to send to.
    resting(client, "draft")
    client.do("wait", "send submit 5")
    stale = resting(client, "review")
    agent.type()
    eventually(lambda: agent.stdout.count("lingering") == 2)
    client.until(lambda: stale not in client.source.status.holds)
    assert "a transition is in progress" in client.refusal("send reject")
    (lab.folder / "go").touch()
    agent.printed("stamped: True")
    assert client.do("wait", "send approve").endswith("now in paid")
    agent.type()
    assert agent.finish().endswith("charged 5\npaid 3\n")
    assert "agdbg" not in agent.stderr
    assert [cause for _, cause, by_hand in refusals(client) if by_hand] == [
        "unknown-event", "invalid-payload", "invalid-payload", "rejected-by-guard", "rejected-by-guard",
    ]  # fmt: skip


@pytest.mark.parametrize("kind", ["Machine", "LockedMachine queued", "AsyncMachine"])
def test_send_waits_for_another_model_of_the_machine(lab, kind):
    agent, client = start(lab, kind, "second_model")
    resting(client, "draft")
    resting(client, "review")
    agent.type()
    agent.printed("lingering")
    client.holds(1)
    assert "a transition is in progress" in client.refusal("send submit 5")
    (lab.folder / "go").touch()
    agent.printed("True draft")
    resting(client, "review")
    assert client.do("send reject") == "sent reject to Order 2, now in draft"


@pytest.mark.parametrize("kind", ["Machine", "StateMachine"])
def test_the_programs_own_triggers_still_overlap(lab, kind):
    agent, _ = start(lab, kind, "overlapping_triggers")
    agent.printed("lingering")
    agent.type()
    assert agent.finish().endswith("draft\n")


def test_an_injected_transition_holds_and_wait_prefers_work(lab):
    agent, client = start(lab, "Machine", "beside_a_run")
    resting(client, "draft")
    client.until(lambda: len(client.history.runs) == 2)
    client.do("break tool charge")
    lab.agdbg("exec", agent.pid, "-c", "wait", "--timeout", "1", code=1)
    agent.type()
    assert client.at() == "before tool charge"
    assert client.at("step") == "before step review"
    assert client.at("continue") == "at machine review"
    assert client.do("send approve") == "sent approve to Order"
    assert client.at() == "before tool charge"
    assert client.at("abort") == "at machine paid"
    agent.type()
    assert agent.finish() == "charged 1\npaid\n"


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_a_machine_that_waits_for_a_delayed_event_is_at_rest(lab, is_async):
    source = agent_source("delayed_event").replace("IS_ASYNC = False", f"IS_ASYNC = {is_async}")
    agent = lab.start(source, env={"AGDBG": "1"})
    client = lab.attach(agent)
    assert client.at() == "at machine asking"
    assert "guard" in client.refusal("send answer false")
    assert client.do("send answer true") == "sent answer to Ask, now in idle"
    agent.printed("answered")
    resting(client, "idle")
    assert client.do("send ask") == "sent ask to Ask, now in asking"
    agent.type()
    agent.finish()
    assert [entry.name for entry in client.history.entries if entry.kind == "step"][:3] == ["asking", "idle", "asking"]
    assert agent.stderr == ""


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_events_sent_to_a_machine_that_never_rests_fall_between_its_transitions(lab, kind):
    source = program(kind, "never_rests")
    agent = lab.start(source, env={"AGDBG": "1"})
    client = lab.attach(agent)
    agent.printed("ticking")
    client.until(lambda: client.source.status.takes_events)
    sent = 0
    while sent < 8:
        with contextlib.suppress(Refused):  # Meant for a rest that the program ended first.
            assert "sent stamp" in client.do('send stamp {"fails": true}')
            sent += 1
    (lab.folder / "stop").touch()
    lines = [line for line in agent.finish().splitlines() if line != "ticking"]
    assert lines == ["lingering", "lingered"] * (len(lines) // 2)
    assert [end.error.message for end in recorded(client, End) if end.error] == ["out of ink"] * 8


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_raise_stops_a_transition_and_a_failed_callback_holds(lab, kind):
    agent, client = lab.debug(program(kind, "failing"), "state review", "error")
    client.until(lambda: client.debugger.hold.kind == "hold")
    assert client.at("raise KeyError: stopped") == "before step review"
    assert client.do("print state.state") == '"draft"'
    assert client.at("continue") == "before step review"
    assert client.at("continue") == "error step review"
    assert client.do("print error.message") == '"out of ink"'
    client.do("continue")
    # A `StateChart` turns what a callback raises into an event.
    assert agent.finish().splitlines()[-1] == f"KeyError {None if kind == 'StateChart' else 'RuntimeError'} review"
    errors = [end.error and end.error.type for end in recorded(client, End)]
    assert errors[:3] == ["KeyError", None, "RuntimeError"]


def test_another_library_needs_only_the_public_contract(lab):
    source = agent_source("own_library")
    agent, client = lab.debug(source, "state open")
    client.until(lambda: client.debugger.hold.kind == "hold")
    client.do("set args.cents 70", "delete all", "continue")
    assert list(resting(client, "open").accepts) == ["push"]
    assert "push.cents" in client.refusal('send push {"cents": "many"}')
    assert client.do('send push {"cents": 1}') == "sent push to Turnstile, now in locked"
    agent.type()
    assert agent.finish() == "open 76\n"
    assert refusals(client) == [("push", "unknown-event", False), ("push", "invalid-payload", True)]
    assert lab.verify(source, client).stdout == "open 76\n"


@pytest.mark.parametrize("kind", ["Machine", "StateChart"])
def test_the_user_is_told_of_a_start_that_cannot_be_held_and_of_an_edit_past_the_guards(lab, kind):
    agent, client = lab.debug(program(kind, "to_the_end"), "state draft", "state review")
    client.until(lambda: client.debugger.hold.kind == "hold")
    assert client.at() == "before step review"
    assert "as it starts in draft, which is no transition" in agent.stderr
    assert "warning" not in client.do("set args.amount 7")
    assert client.at("delete all", "break state review", "continue") == "before step review"
    assert client.at("set args.amount 7", "break state paid", "continue") == "before step paid"
    assert "guards have decided, and will not see this edit: is_small" in client.do('set args.event "approve"')
