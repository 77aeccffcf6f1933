import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.control.branch import Branch
from agent_hook.control.machine import Control
from agent_hook.control.stops import Frame, Stop
from agent_hook.errors import Refused
from agent_hook.protocol.events import Hold


def stop(frame, phase="before", name="t"):
    return Stop(frame, 1, "tool", name, phase)


def hold(control, at, refusals=None):
    record = Hold(kind="hold", run=1, call=at.frame.started, subject=at.subject, name=at.name, phase=at.phase)
    control.open(record, at, refusals or {})
    return record.id


@pytest.fixture
def run():
    return Frame(None, Branch(0), started=1)


def test_a_stepped_branch_passes_the_pause_while_others_hold(run):
    control, mine, other = Control(), Branch(1, run.branch), Branch(1, run.branch)
    control.paused, call = True, Frame(run, mine, started=2)
    control.close(hold(control, stop(call)), "step")
    assert control.arrive(stop(Frame(run, other, started=3))).reason == "paused"
    assert control.arrive(stop(call, "after")) is None
    call.ended = 4
    assert control.arrive(stop(Frame(run, other, started=5))).reason == "paused"
    assert control.arrive(stop(Frame(run, mine, started=6))).reason == "step"


def test_a_step_does_not_catch_another_request(run):
    control, call = Control(), Frame(run, run.branch, started=2)
    control.close(hold(control, stop(call)), "step")
    call.ended, run.ended = 3, 4
    request = Frame(None, Branch(5, run.branch), started=6)
    assert control.arrive(stop(Frame(request, request.branch, started=7))) is None
    next_run = Frame(None, run.branch, started=8)
    assert control.arrive(stop(Frame(next_run, run.branch, started=9))).reason == "step"


def test_a_breakpoint_inside_next_takes_over_from_it(run):
    control, call = Control(), Frame(run, run.branch, started=2)
    control.add_breakpoint("tool inner")
    control.close(hold(control, stop(call)), "next")
    assert control.arrive(stop(Frame(call, run.branch, started=3), name="inner")).stepped_from == 1
    call.ended = 4
    assert control.arrive(stop(Frame(run, run.branch, started=5))) is None


def test_a_refused_word_leaves_the_hold(run):
    control = Control()
    hold_id = hold(control, stop(run), {"continue": "it is idle"})
    with pytest.raises(Refused, match="it is idle"):
        control.close(hold_id, "continue")
    assert list(control.holds) == [hold_id] and control.continuable() == []


WORDS = ["arrive"] * 4 + [
    "pause",
    "break",
    "delete",
    "continue",
    "step",
    "next",
    "finish",
    "return",
    "withdrawn",
    "all",
    "abort",
    "detach",
]


@given(st.lists(st.tuples(st.sampled_from(WORDS), st.integers(0, 5)), max_size=60))
def test_no_sequence_of_commands_loses_a_hold_or_releases_it_twice(moves):
    control, runs = Control(), [Frame(None, Branch(0), started=0) for _ in range(2)]
    branches = [Branch(0, runs[n % 2].branch) for n in range(6)]
    waiting, released = {}, []

    def release(hold_id, how):
        was_waiting = hold_id in waiting.values()
        try:
            held = control.close(hold_id, how)
        except Refused:
            assert not was_waiting
            return
        assert was_waiting and waiting.pop(held.stop.frame.branch) == hold_id
        held.stop.frame.ended = now
        released.append(hold_id)

    for now, (word, number) in enumerate(moves, 1):
        if word == "arrive" and branches[number] not in waiting:
            at = stop(Frame(runs[number % 2], branches[number], started=now))
            must_stop = bool(control.breakpoints) or runs[number % 2].aborted
            decision = control.arrive(at)
            assert decision is not None or not must_stop
            if decision is not None and not decision.aborts:
                waiting[branches[number]] = hold(control, at)
        elif word == "pause":
            control.paused = True
        elif word == "break":
            control.add_breakpoint("tool")
        elif word == "delete":
            control.delete_breakpoint(None)
        elif word in ("all", "detach", "abort"):
            if word == "detach":
                control.clear()
            for hold_id in control.abort(runs[number % 2]) if word == "abort" else control.continuable():
                release(hold_id, "continue")
        elif word != "arrive":
            release(number + 1, word)
        assert sorted(each.id for each in control.status().holds) == sorted(waiting.values())
    assert len(released) == len(set(released))


def test_a_stop_point_is_passed_unasked_only_where_no_breakpoint_could_fire():
    specs = ["tool refund", "tool re* after", "model", "state pay", "interrupt", "error", "if steps == 0", "finding"]
    places = itertools.product(["tool", "model", "step", "run"], ["refund", "find", "shop.pay"], ["before", "after"])
    passed = 0
    for (subject, name, phase), spec in itertools.product(places, specs):
        control = Control()
        control.add_breakpoint(spec)
        if not control.may_stop_at(subject, [name]):
            passed += 1
            assert control.arrive(Stop(Frame(None, Branch(0)), 1, subject, name, phase)) is None
        control.paused = True
        assert control.may_stop_at(subject, [name])
    assert passed == 108
