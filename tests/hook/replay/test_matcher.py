"""Which recorded call stands for the one that the program is about to make."""

from types import SimpleNamespace

from agent_hook.control.branch import Branch
from agent_hook.protocol.events import End
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.matching import Matcher
from agent_hook.replay.recorded import Recorded


def recorded_run(*calls, ignore=()):
    """Each call is a tool's name and amount, and perhaps the thread that made it."""
    top = Recorded(0, "recording", "test")
    run = Recorded(1, "run", "r", parent=top, end=End(seq=99, call=1))
    for number, (name, amount, *thread) in enumerate(calls, 1):
        call = Recorded(2 * number, "tool", name, args={"amount": amount}, parent=run)
        call.end = End(seq=call.seq + 1, call=call.seq)
        call.is_on_side_branch, call.branch = bool(thread), next(iter(thread), None)
        run.children.append(call)
    top.children = [run]
    return Matcher(SimpleNamespace(top=top), Comparison(ignore)), run


def take(matcher, run, name, amount, thread=0):
    """The position of the call that answers it, or else the kind of divergence."""
    match = matcher.take(run, ("tool", name, {"amount": amount}), Branch(born=0, id=thread))
    if match.divergence is not None:
        return match.divergence.kind
    match.recorded.is_met = True
    return run.children.index(match.recorded)


def test_each_call_is_used_once_and_then_the_recording_is_dry():
    matcher, run = recorded_run(("pay", 1), ("pay", 1))
    assert [take(matcher, run, "pay", 1) for _ in range(3)] == [0, 1, "dry"]


def test_one_thread_must_keep_its_order():
    matcher, run = recorded_run(("look", 1), ("pay", 1))
    assert take(matcher, run, "pay", 1) == "call"


def test_threads_may_come_in_any_order():
    matcher, run = recorded_run(("pay", 1, 7), ("pay", 2, 8))
    assert [take(matcher, run, "pay", 2, thread=1), take(matcher, run, "pay", 1, thread=2)] == [1, 0]


def test_a_worker_may_not_turn_back_to_a_call_that_it_passed_over():
    matcher, run = recorded_run(("pay", 1, 7), ("pay", 2, 7))
    assert [take(matcher, run, "pay", 2), take(matcher, run, "pay", 1)] == [1, "call"]


def test_another_input_is_named_unless_it_is_ignored():
    matcher, run = recorded_run(("pay", 1))
    found = matcher.match(run, "tool", "pay", {"amount": 2}).divergence
    assert (found.kind, found.changes) == ("input", [{"path": "args.amount", "recorded": 1, "now": 2}])
    assert take(*recorded_run(("pay", 1), ignore=["args.amount"]), "pay", 2) == 0


def test_calls_that_were_not_made_are_left_over():
    matcher, run = recorded_run(("look", 1), ("pay", 1))
    take(matcher, run, "look", 1)
    assert matcher.left_over(run).message == "the recording has calls left over: tool pay"
    take(matcher, run, "pay", 1)
    assert matcher.left_over(run) is None


def test_beside_a_live_model_any_call_with_that_input_will_do():
    matcher, run = recorded_run(("look", 1), ("pay", 1))
    assert matcher.match_anywhere("tool", "pay", {"amount": 1}).recorded is run.children[1]
    assert matcher.match_anywhere("tool", "pay", {"amount": 2}).divergence.kind == "miss"
